//! Writes the PM4 that starts, reads and stops the counters.

use crate::agent::Agent;
use crate::plan::Planned;
use vgpu_model::pm4::*;
use vgpu_model::{Arch, Block, Scope};

#[derive(Default)]
struct Writer(Vec<u32>);

impl Writer {
    fn command(&mut self, opcode: u32, operands: &[u32]) {
        self.0.push(header(opcode, operands.len() as u32));
        self.0.extend(operands);
    }

    fn set(&mut self, register: u32, value: u32) {
        self.command(SET_UCONFIG_REG, &[register - UCONFIG_BASE, value]);
    }

    fn aim(&mut self, engine: Option<u32>, instance: Option<u32>) {
        self.set(GRBM_GFX_INDEX, Target { engine, array: None, instance }.encode());
    }

    fn broadcast(&mut self) {
        self.aim(None, None);
    }

    fn wait_for_kernels(&mut self) {
        self.command(EVENT_WRITE, &[CS_PARTIAL_FLUSH]);
    }

    fn copy(&mut self, arch: Arch, register: u32, address: u64) {
        let control = if arch.is_rdna() { REGISTER_TO_L2 } else { REGISTER_TO_MEMORY };
        self.command(COPY_DATA, &[control, register, 0, address as u32, (address >> 32) as u32]);
    }
}

fn instance(one: &Planned) -> Option<u32> {
    one.block.has_instances().then_some(one.event.instance)
}

pub fn start(arch: Arch, planned: &[Planned]) -> Vec<u32> {
    const ALL_VMIDS: u32 = 0xffff << 16;
    const ALL_SIMDS_AND_BANKS: u32 = 0x0f0f_f000;
    const RDNA_STAGES: u32 = 0x55;
    const FORCED_ON_FOR_ALL_VMIDS: u32 = 0x1_ffff;
    let mut out = Writer::default();
    out.wait_for_kernels();
    out.broadcast();
    if !arch.is_rdna() {
        out.set(RLC_PERFMON_CLK_CNTL, 1);
    }
    out.set(CP_PERFMON_CNTL, PERFMON_RESET);
    if planned.iter().any(|one| one.block.has_instances()) {
        out.set(SQ_PERFCOUNTER_CTRL, if arch.is_rdna() { RDNA_STAGES } else { ALL_VMIDS | 0x7f });
    }
    if arch.is_rdna() && planned.iter().any(|one| one.block != Block::Grbm) {
        out.set(SQ_PERFCOUNTER_CTRL2, FORCED_ON_FOR_ALL_VMIDS);
    }
    for one in planned {
        let event = one.selected & one.block.event_mask();
        out.aim(None, instance(one));
        if one.block == Block::Sq && arch.is_rdna() {
            out.set(one.registers.select, event);
            out.set(SQ_PERFCOUNTER_CTRL, RDNA_STAGES);
        } else if one.block == Block::Sq {
            out.set(one.registers.select, ALL_SIMDS_AND_BANKS | event);
            out.set(SQ_PERFCOUNTER_MASK, u32::MAX);
            out.set(SQ_PERFCOUNTER_CTRL, ALL_VMIDS | 0x57);
        } else {
            out.set(one.registers.select, event);
        }
    }
    out.broadcast();
    out.command(SET_SH_REG, &[COMPUTE_PERFCOUNT_ENABLE - SH_BASE, 1]);
    out.set(CP_PERFMON_CNTL, PERFMON_RESET);
    out.set(CP_PERFMON_CNTL, PERFMON_COUNT);
    out.wait_for_kernels();
    out.0
}

pub fn read(agent: &Agent, planned: &[Planned], results: u64) -> Vec<u32> {
    let mut out = Writer::default();
    let mut next = results;
    out.set(CP_PERFMON_CNTL, PERFMON_SAMPLE);
    for xcc in 0..agent.xccs {
        let body = read_xcc(agent, planned, &mut next);
        if agent.xccs > 1 {
            out.command(PRED_EXEC, &[1 << (24 + xcc) | body.len() as u32]);
        }
        out.0.extend(body);
    }
    // The flush counts in lines of 256 bytes.
    const WRITE_BACK_AND_INVALIDATE: u32 = 0x28c4_0000;
    let bytes = next - results;
    let lines = (results % 256 + bytes) / 256 + u64::from(!bytes.is_multiple_of(256));
    let (low, high) = ((results >> 8) as u32, (results >> 40) as u32 & 0xff);
    if agent.arch.is_rdna() {
        const WRITE_BACK_L2: u32 = 0x1_8000;
        out.command(ACQUIRE_MEM, &[0, lines as u32, 0, low, high, 0x10, WRITE_BACK_L2]);
    } else {
        out.command(ACQUIRE_MEM, &[WRITE_BACK_AND_INVALIDATE, lines as u32, 0, low, high, 0x10]);
    }
    out.0
}

fn read_xcc(agent: &Agent, planned: &[Planned], next: &mut u64) -> Vec<u32> {
    let mut out = Writer::default();
    out.broadcast();
    out.wait_for_kernels();
    for one in planned {
        out.broadcast();
        for place in 0..agent.values_per_event(one.block) {
            if one.block.scope(agent.arch) == Scope::WorkgroupProcessor {
                let (array, processor) = (place / agent.processors_per_array(), place % agent.processors_per_array());
                let arrays = agent.arch.arrays_per_engine();
                let (engine, array, instance) = (Some(array / arrays), Some(array % arrays), Some(processor << 2));
                out.set(GRBM_GFX_INDEX, Target { engine, array, instance }.encode());
                // The result's high half keeps whatever the buffer held.
                out.copy(agent.arch, one.registers.low, *next);
            } else {
                out.aim(one.block.in_shader_engine().then_some(place), instance(one));
                out.copy(agent.arch, one.registers.low, *next);
                out.copy(agent.arch, one.registers.high, *next + 4);
            }
            *next += 8;
        }
    }
    out.broadcast();
    out.0
}

pub fn stop(arch: Arch) -> Vec<u32> {
    let mut out = Writer::default();
    out.broadcast();
    out.set(CP_PERFMON_CNTL, PERFMON_STOP);
    if !arch.is_rdna() {
        out.set(RLC_PERFMON_CLK_CNTL, 0);
    }
    out.wait_for_kernels();
    out.0
}

/// The command in an AQL packet that runs a buffer.
pub fn jump(address: u64, dwords: usize) -> [u32; 4] {
    const VALID_AND_STREAMED: u32 = 1 << 23 | 1 << 28;
    [header(INDIRECT_BUFFER, 3), address as u32, (address >> 32) as u32, VALID_AND_STREAMED | dwords as u32]
}
