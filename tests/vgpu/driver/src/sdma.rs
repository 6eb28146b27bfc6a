//! The copy engine. Its commands take no simulated time.

use crate::engine::{Processor, Ring, Step};
use crate::ptr::Ptr;
use crate::{clock, lock};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// An opcode is in a header's low byte, and its variant in the next.
const NOP: u16 = 0;
const COPY_LINEAR: u16 = 1;
const FENCE: u16 = 5;
const TRAP: u16 = 6;
const POLL: u16 = 8;
const ATOMIC: u16 = 10;
const FILL: u16 = 11;
const CACHE_CONTROL: u16 = 1 << 8 | 17;
const GLOBAL_TIMESTAMP: u16 = 2 << 8 | 13;

const POLL_MEMORY_UNTIL_EQUAL: u32 = 0b1011;
const ATOMIC_ADD_64: u32 = 47;
const COUNT_MASK: u32 = (1 << 30) - 1;

pub struct SdmaQueue {
    ring: Ring,
    /// In bytes.
    read_index: u64,
}

impl SdmaQueue {
    pub fn new(ring: Ring) -> Self {
        SdmaQueue { ring, read_index: 0 }
    }
}

/// Returns the command's length in dwords, or `None` if it has to wait.
fn execute(step: &Step, command: Ptr) -> Option<u64> {
    let word = |index: u64| command.at(4 * index).read::<u32>();
    let pair = |index: u64| command.at(4 * index).read::<u64>();
    let (memory, gpu) = (lock(&step.driver.memory), step.gpu.index);
    let operand = |bytes| memory.resolve(gpu, pair(1), bytes, "an SDMA operand");
    let header = word(0);
    Some(match header as u16 {
        NOP => 1 + u64::from(header >> 16 & 0x3fff),
        COPY_LINEAR => {
            memory.copy(gpu, pair(5), pair(3), u64::from(word(1) & COUNT_MASK) + 1);
            7
        }
        FENCE => {
            operand(4).atomic32().store(word(3), Release);
            4
        }
        TRAP => {
            step.driver.events.interrupt(word(1));
            2
        }
        POLL if header >> 28 == POLL_MEMORY_UNTIL_EQUAL => {
            (operand(4).atomic32().load(Acquire) & word(4) == word(3)).then_some(6)?
        }
        // With no condition, this flushes the host data path.
        POLL if header >> 28 == 0 => 6,
        ATOMIC if header >> 25 == ATOMIC_ADD_64 => {
            operand(8).atomic64().fetch_add(pair(3), AcqRel);
            8
        }
        FILL => {
            memory.fill(gpu, pair(1), word(3), u64::from(word(4) & COUNT_MASK & !3) + 4);
            5
        }
        CACHE_CONTROL => 5,
        GLOBAL_TIMESTAMP => {
            operand(8).write(clock::timestamp(step.time));
            3
        }
        _ => fail!("the SDMA command {header:#010x} is not simulated"),
    })
}

impl Processor for SdmaQueue {
    fn advance(&mut self, step: &mut Step) -> bool {
        let before = self.read_index;
        // The runtime pads the ring's end, so that no command wraps.
        while self.read_index < step.submitted
            && let Some(dwords) = execute(step, self.ring.base.at(self.read_index % self.ring.bytes))
        {
            self.read_index += 4 * dwords;
            self.ring.read_index.atomic64().store(self.read_index, Release);
        }
        self.read_index != before
    }

    fn next_due(&self, _: u64) -> Option<u64> {
        None
    }
}
