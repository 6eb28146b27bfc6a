//! A registered GPU, and the dimensions that aqlprofile gives each of its blocks.

use crate::abi::{ERROR, Event, Status};
use std::ffi::CStr;
use vgpu_model::{Arch, Block, Scope};

/// A dimension's id is its index.
pub const DIMENSIONS: [&CStr; 6] = [c"XCD", c"AID", c"SE", c"SA", c"WGP", c"INSTANCE"];
const XCD: usize = 0;
const SE: usize = 2;
const SA: usize = 3;
const WGP: usize = 4;
const INSTANCE: usize = 5;

/// As the caller described it, rightly or not.
#[derive(Clone, Copy)]
pub struct Agent {
    pub arch: Arch,
    pub xccs: u32,
    pub engines: u32,
    pub compute_units: u32,
    pub arrays_per_engine: u32,
}

pub fn arch(gfxip: &[u8]) -> Option<Arch> {
    let families = [
        ("gfx908", Arch::Gfx908),
        ("gfx90a", Arch::Gfx90a),
        ("gfx94", Arch::Gfx942),
        ("gfx95", Arch::Gfx950),
        ("gfx11", Arch::Gfx1100),
    ];
    families.into_iter().find(|(prefix, _)| gfxip.starts_with(prefix.as_bytes())).map(|(_, arch)| arch)
}

impl Agent {
    pub fn block(&self, id: u32) -> Result<Block, Status> {
        self.arch.blocks().iter().copied().find(|&block| block as u32 == id).ok_or(ERROR)
    }

    pub fn processors_per_array(&self) -> u32 {
        (self.compute_units / 2).div_ceil(self.engines * self.arrays_per_engine)
    }

    /// How many values one event gives on one XCC.
    pub fn values_per_event(&self, block: Block) -> u32 {
        match block.scope(self.arch) {
            Scope::WorkgroupProcessor => self.engines * self.arch.arrays_per_engine() * self.processors_per_array(),
            _ if block.in_shader_engine() => self.engines / self.xccs,
            _ => 1,
        }
    }

    /// The instances that an event may name.
    fn addressable_instances(&self, block: Block) -> u32 {
        match block.scope(self.arch) {
            Scope::Xcc | Scope::ShaderEngine | Scope::WorkgroupProcessor => 1,
            Scope::ComputeUnit => 16,
            Scope::L2Channel if self.arch.is_rdna() => 32,
            Scope::L2Channel => self.arch.l2_channels_per_xcc(),
            Scope::L2Arbiter => 32,
        }
    }

    /// The instances that callers are told of. One more than the compute units allows for a gap.
    pub fn instances(&self, block: Block) -> u32 {
        let addressable = self.addressable_instances(block);
        match block.scope(self.arch) {
            Scope::ComputeUnit if !self.arch.is_rdna() => {
                addressable.min(self.compute_units.div_ceil(self.engines * self.arrays_per_engine) + 1)
            }
            _ => addressable,
        }
    }

    /// The real library checks the block and the instance, but never the event's number.
    pub fn validate(&self, event: &Event) -> Result<Block, Status> {
        let block = self.block(event.block)?;
        if event.instance < self.addressable_instances(block) { Ok(block) } else { Err(ERROR) }
    }

    /// The ids and extents of the digits that make up a value's id, the most significant first.
    pub fn dimensions(&self, block: Block) -> Vec<(usize, u32)> {
        // The real library reads in another order than it names here.
        if block.scope(self.arch) == Scope::WorkgroupProcessor {
            return vec![(WGP, self.processors_per_array()), (SE, self.engines), (SA, self.arrays_per_engine)];
        }
        let xcd = (self.xccs > 1).then_some((XCD, self.xccs));
        let engine = block.in_shader_engine().then(|| (SE, self.values_per_event(block)));
        [xcd, Some((INSTANCE, self.instances(block))), engine].into_iter().flatten().collect()
    }
}
