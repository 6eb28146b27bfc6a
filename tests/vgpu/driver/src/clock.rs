//! The system's clock, and the GPU's timestamp counter.

use crate::root::MACHINE;

/// The GPU's counter has an origin of its own, so a timestamp that wasn't converted stands out.
const FIRST_TICK: u64 = 1 << 40;

/// Nanoseconds since boot, cut to a whole tick so that the runtime finds the clocks' exact ratio.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    whole_ticks(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn whole_ticks(nanoseconds: u64) -> u64 {
    nanoseconds - nanoseconds % MACHINE.tick_ns()
}

pub fn timestamp(time: u64) -> u64 {
    FIRST_TICK + time / MACHINE.tick_ns()
}
