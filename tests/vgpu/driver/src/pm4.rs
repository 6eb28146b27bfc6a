//! The interpreter of the PM4 command buffer that a vendor packet points to.

use crate::engine::Step;
use crate::lock;
use crate::memory::Region;
use crate::ptr::Ptr;
use crate::root::MACHINE;
use vgpu_model::pm4::*;

const SET_UCONFIG: u32 = header(SET_UCONFIG_REG, 2);
const SET_SH: u32 = header(SET_SH_REG, 2);
const COPY: u32 = header(COPY_DATA, 5);
const PREDICATE: u32 = header(PRED_EXEC, 1);
const EVENT: u32 = header(EVENT_WRITE, 1);
const FLUSH_CACHES: u32 = header(ACQUIRE_MEM, 6);
const FLUSH_RDNA_CACHES: u32 = header(ACQUIRE_MEM, 7);

/// A command buffer that is being run.
pub struct Commands {
    next: Ptr,
    end: Ptr,
    /// The one XCC that runs the commands before this address.
    predicate: Option<(usize, Ptr)>,
    /// `GRBM_GFX_INDEX` on each XCC. Every buffer sets it before use.
    targets: [Target; 8],
    /// The buffer that the last result went to, which saves looking it up for the next.
    results: Region,
    cost_ns: u64,
}

impl Commands {
    pub fn new(step: &mut Step, jump: [u32; 4]) -> Commands {
        let [opcode, low, high, control] = jump;
        if opcode & !0xff != header(INDIRECT_BUFFER, 3) {
            fail!("a PM4 packet holds {opcode:#x}, not a jump to a command buffer");
        }
        let address = u64::from(high) << 32 | u64::from(low);
        let bytes = 4 * u64::from(control & 0xf_ffff);
        let region = lock(&step.driver.memory).region(step.gpu.index, address, "a command buffer");
        let Some(next) = region.get(address, bytes).filter(|_| region.executable) else {
            fail!("page fault: the command buffer at {address:#x} is not in executable memory");
        };
        // The runtime sends a cache flush by itself whenever it has loaded code.
        if bytes > 0 && matches!(next.read::<u32>() & !0xff, FLUSH_CACHES | FLUSH_RDNA_CACHES) {
            step.gpu.kernels.forget_code();
        }
        let targets = Default::default();
        Commands { next, end: next.at(bytes), predicate: None, targets, results: Region::default(), cost_ns: 0 }
    }

    /// Returns the GPU time that the commands took, or `None` while they wait for the queue's
    /// kernels. `counted` is the queue's `COMPUTE_PERFCOUNT_ENABLE`.
    pub fn run(&mut self, step: &mut Step, queue_is_idle: bool, counted: &mut bool) -> Option<u64> {
        while self.next.0 < self.end.0 {
            let header: u32 = self.next.read();
            let operands = self.next.at(4);
            let after = operands.at(4 * u64::from((header >> 16 & 0x3fff) + 1));
            if after.0 > self.end.0 {
                fail!("the PM4 command {header:#010x} runs past the end of its buffer");
            }
            self.predicate.take_if(|(_, end)| end.0 <= self.next.0);
            // The low byte holds only flags for the graphics pipeline.
            match header & !0xff {
                SET_UCONFIG => self.set_register(step, operands.read()),
                COPY => self.copy(step, operands.read()),
                SET_SH => match operands.read::<[u32; 2]>() {
                    [offset, value] if SH_BASE + offset == COMPUTE_PERFCOUNT_ENABLE => *counted = value & 1 == 1,
                    [offset, _] => fail!("writing register {:#x} is not simulated", SH_BASE + offset),
                },
                PREDICATE => self.predicate = Some(predicate(step, operands.read(), after)),
                EVENT if operands.read::<u32>() == CS_PARTIAL_FLUSH => {
                    if !queue_is_idle {
                        return None;
                    }
                }
                FLUSH_CACHES | FLUSH_RDNA_CACHES => {}
                _ => fail!("the PM4 command {header:#010x} is not simulated"),
            }
            self.next = after;
        }
        Some(self.cost_ns)
    }

    fn set_register(&mut self, step: &mut Step, [offset, value]: [u32; 2]) {
        match (UCONFIG_BASE + offset, self.predicate) {
            (GRBM_GFX_INDEX, Some((xcc, _))) => self.targets[xcc] = Target::decode(value),
            (GRBM_GFX_INDEX, None) => self.targets.fill(Target::decode(value)),
            (address, Some(_)) => fail!("writing register {address:#x} on one XCC is not simulated"),
            (CP_PERFMON_CNTL, None) => {
                step.gpu.counters.control(value);
                if matches!(value, PERFMON_COUNT | PERFMON_SAMPLE) {
                    self.cost_ns += MACHINE.sample_cost_ns / 2;
                }
            }
            // Clock gating and the choice of shader stages and compute units aren't modelled.
            (RLC_PERFMON_CLK_CNTL | SQ_PERFCOUNTER_CTRL | SQ_PERFCOUNTER_CTRL2 | SQ_PERFCOUNTER_MASK, None) => {}
            (address, None) => step.gpu.counters.select(address, self.targets[0], value),
        }
    }

    fn copy(&mut self, step: &mut Step, [control, register, _, low, high]: [u32; 5]) {
        if !matches!(control, REGISTER_TO_MEMORY | REGISTER_TO_L2) {
            fail!("COPY_DATA with the control word {control:#x} is not simulated");
        }
        let xcc = match self.predicate {
            Some((xcc, _)) => xcc,
            None if step.gpu.device.figures().xccs == 1 => 0,
            None => fail!("every XCC of {} copies a register to one address", step.gpu.device),
        };
        let address = u64::from(high) << 32 | u64::from(low);
        let destination = self.results.get(address, 4).unwrap_or_else(|| {
            let memory = lock(&step.driver.memory);
            self.results = memory.region(step.gpu.index, address, "a result buffer");
            memory.resolve(step.gpu.index, address, 4, "a result")
        });
        destination.write(step.gpu.counters.read(register, xcc, self.targets[xcc]));
    }
}

fn predicate(step: &Step, operand: u32, first: Ptr) -> (usize, Ptr) {
    let (mask, dwords) = (operand >> 24, operand & 0x3fff);
    let xccs = step.gpu.device.figures().xccs;
    if !mask.is_power_of_two() || mask.trailing_zeros() >= xccs || xccs == 1 {
        fail!("PRED_EXEC with the XCC mask {mask:#x} is not simulated on {}", step.gpu.device);
    }
    (mask.trailing_zeros() as usize, first.at(4 * u64::from(dwords)))
}
