//! The HSA runtime's own copy and fill kernels, whose effect it depends on to load code.

use crate::memory::Memory;
use crate::ptr::Ptr;

#[derive(Clone, Copy)]
pub enum Blit {
    AlignedCopy,
    MisalignedCopy,
    Fill,
}

impl Blit {
    /// These kernels have no symbol. Each begins by loading its arguments, and so they can be told
    /// apart by the number of scalar loads at their entry.
    pub fn recognise(descriptor: Ptr) -> Option<Blit> {
        const HEADER_BYTES: u64 = 256;
        const SCALAR_MEMORY: u32 = 0b11_0000;
        const RDNA_SCALAR_MEMORY: u32 = 0b11_1101;
        if descriptor.at(16).read::<u64>() != HEADER_BYTES {
            return None;
        }
        let is_load = |index: &u64| {
            matches!(descriptor.at(HEADER_BYTES + 8 * index).read::<u32>() >> 26, SCALAR_MEMORY | RDNA_SCALAR_MEMORY)
        };
        match (0..8).take_while(is_load).count() {
            6 => Some(Blit::AlignedCopy),
            4 => Some(Blit::MisalignedCopy),
            2 => Some(Blit::Fill),
            _ => None,
        }
    }

    /// The arguments are the bounds of several phases, of which only the outermost matter here.
    pub fn run(self, memory: &Memory, gpu: usize, arguments: Ptr) {
        let argument = |index: u64| arguments.at(8 * index).read::<u64>();
        let first = argument(0);
        match self {
            Blit::AlignedCopy => memory.copy(gpu, argument(1), first, argument(8) - first),
            Blit::MisalignedCopy => memory.copy(gpu, argument(1), first, argument(4) - first),
            Blit::Fill => memory.fill(gpu, first, argument(3) as u32, argument(2) - first),
        }
    }
}
