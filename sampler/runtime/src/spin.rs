//! Noticing that the runtime's own event thread spins, so that the cost isn't a mystery.
//!
//! With a driver that has event ages (KFD 1.14 on), ROCr 7.0 does that once any intercept queue exists.

use std::{
    ffi::c_void,
    sync::atomic::{AtomicI32, Ordering::Relaxed},
};

use sampler_collector::{Recorder, Session, Source, State};

use crate::runtime::Hsa;

/// The CPU clock of that thread, once it has told it.
static CLOCK: AtomicI32 = AtomicI32::new(0);
/// Nanoseconds with no launch over which it is watched.
const QUIET: u64 = 250_000_000;
const SPINS: &str = "the HSA runtime's event thread spins on a CPU core while any tool intercepts a queue; that is a \
    fault of the runtime (ROCm/rocm-systems#7425), and is not in the overhead given here";

unsafe extern "C" fn tell_clock(_: *mut c_void) {
    let mut clock = 0;
    // SAFETY: the call fills in `clock`.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    CLOCK.store(clock, Relaxed);
}

fn cpu_time() -> Option<u64> {
    let (clock, mut time) = (CLOCK.load(Relaxed), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: the call fills in `time`, or fails for a thread that is gone.
    let known = clock != 0 && unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    known.then_some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn watch(hsa: &Hsa, session: &'static Session) {
    // SAFETY: the function ignores its argument.
    unsafe { hsa.api.hsa_amd_async_function(Some(tell_clock), std::ptr::null_mut()) };
    session.add_source(Box::new(Watch { session, since: 0, launches: 0, cpu: None }));
}

struct Watch {
    session: &'static Session,
    since: u64,
    launches: u64,
    cpu: Option<u64>,
}

impl Source for Watch {
    fn poll(&mut self, recorder: &mut Recorder) -> State {
        let (now, launches) = (self.session.now(), self.session.launches());
        if now - self.since >= QUIET || self.cpu.is_none() {
            let cpu = cpu_time();
            let used = cpu.zip(self.cpu).map_or(0, |(now, before)| now.saturating_sub(before));
            // On a crowded machine a spinning thread gets only a part of a core.
            if launches == self.launches && used > (now - self.since) / 5 {
                recorder.notice(SPINS.to_owned());
            }
            (self.since, self.launches, self.cpu) = (now, launches, cpu);
        }
        State::IDLE
    }
}
