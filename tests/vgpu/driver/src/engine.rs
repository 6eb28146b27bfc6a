//! The thread that runs every queue of every GPU.
//!
//! It is a discrete-event simulation that trails the system clock. Each time the thread wakes, it
//! plays in order all that was due since it last did, and only then takes in new packets. So work
//! that is already queued follows on with no gap, however late the thread is scheduled.

use crate::aql::AqlQueue;
use crate::counters::Counters;
use crate::kernel::Kernels;
use crate::kfd::Driver;
use crate::ptr::Ptr;
use crate::root::MACHINE;
use crate::sdma::SdmaQueue;
use crate::{clock, lock};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{
    AtomicBool,
    Ordering::{AcqRel, Acquire, Relaxed},
};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;
use vgpu_model::Device;

/// A doorbell is plain memory, so it is polled: the longer nothing has happened, the less often.
const SHORTEST_SLEEP_NS: u64 = 50_000;
const LONGEST_SLEEP_NS: u64 = 10_000_000;
const IDLE_TIME_PER_SLEEP: u64 = 8;
/// A shorter sleep isn't worth a system call in the app's thread to end it.
const DEEP_SLEEP_NS: u64 = 200_000;

const DOORBELLS_PER_GPU: u64 = 1024;
/// What a doorbell holds until it is rung.
const SILENT: u64 = u64::MAX;

pub enum QueueKind {
    Aql,
    Sdma,
}

#[derive(Clone, Copy)]
pub struct Ring {
    pub base: Ptr,
    pub bytes: u64,
    pub write_index: Ptr,
    pub read_index: Ptr,
}

/// What the runtime can change about a queue.
#[derive(Clone, Copy)]
pub struct Settings {
    pub priority: u32,
    pub compute_units: u32,
    pub suspended: bool,
}

/// What a GPU's queues share.
pub struct Gpu {
    pub index: usize,
    pub device: Device,
    pub counters: Counters,
    pub kernels: Kernels,
    doorbells: Option<Ptr>,
}

/// What a queue works with at one moment of simulated time.
pub struct Step<'a> {
    pub driver: &'a Driver,
    pub gpu: &'a mut Gpu,
    pub settings: Settings,
    pub time: u64,
    /// The write index as of the last doorbell.
    pub submitted: u64,
}

pub trait Processor: Send {
    /// Does all that can be done at this moment, and says whether that was anything.
    fn advance(&mut self, step: &mut Step) -> bool;

    /// The next time after `time` at which something happens by itself.
    fn next_due(&self, time: u64) -> Option<u64>;
}

struct Queue {
    id: u32,
    gpu: usize,
    ring: Ring,
    doorbell_offset: u64,
    settings: Settings,
    submitted: u64,
    /// A write index that was seen, and takes effect once the simulation has caught up.
    announced: u64,
    processor: Box<dyn Processor>,
}

struct State {
    gpus: Vec<Gpu>,
    queues: Vec<Queue>,
    next_id: u32,
    time: u64,
    last_activity: u64,
}

impl Default for State {
    fn default() -> Self {
        let gpu = |(index, &device)| Gpu {
            index,
            device,
            counters: Counters::new(index, device),
            kernels: Kernels::default(),
            doorbells: None,
        };
        let gpus = MACHINE.gpus.iter().enumerate().map(gpu).collect();
        State { gpus, queues: Vec::new(), next_id: 0, time: 0, last_activity: 0 }
    }
}

#[derive(Default)]
pub struct Engine {
    state: Mutex<State>,
    thread: OnceLock<Thread>,
    sleeping_deeply: AtomicBool,
}

impl Engine {
    /// Returns the queue's id, and its doorbell's offset in the GPU's page of them.
    pub fn create_queue(
        &self,
        driver: &'static Driver,
        gpu: usize,
        kind: QueueKind,
        ring: Ring,
        priority: u32,
    ) -> Result<(u32, u64), i32> {
        self.thread.get_or_init(|| spawn(driver));
        let mut state = lock(&self.state);
        let is_free = |&offset: &u64| !state.queues.iter().any(|q| q.gpu == gpu && q.doorbell_offset == offset);
        let doorbell_offset = (0..DOORBELLS_PER_GPU).map(|slot| 8 * slot).find(is_free).ok_or(libc::ENOMEM)?;
        let processor: Box<dyn Processor> = match kind {
            QueueKind::Aql => Box::new(AqlQueue::new(ring)),
            QueueKind::Sdma => Box::new(SdmaQueue::new(ring)),
        };
        let compute_units = state.gpus[gpu].device.figures().compute_units;
        let settings = Settings { priority, compute_units, suspended: false };
        let id = state.next_id;
        state.next_id += 1;
        state.queues.push(Queue { id, gpu, ring, doorbell_offset, settings, submitted: 0, announced: 0, processor });
        state.last_activity = clock::now();
        self.wake();
        Ok((id, doorbell_offset))
    }

    pub fn destroy_queue(&self, id: u32) -> Result<(), i32> {
        let queues = &mut lock(&self.state).queues;
        queues.remove(queues.iter().position(|queue| queue.id == id).ok_or(libc::EINVAL)?);
        Ok(())
    }

    pub fn configure(&self, id: u32, change: impl FnOnce(&mut Settings)) -> Result<(), i32> {
        let queues = &mut lock(&self.state).queues;
        change(&mut queues.iter_mut().find(|queue| queue.id == id).ok_or(libc::EINVAL)?.settings);
        Ok(())
    }

    pub fn set_doorbells(&self, gpu: usize, page: Ptr, bytes: u64) {
        page.fill(SILENT as u32, bytes);
        lock(&self.state).gpus[gpu].doorbells = Some(page);
    }

    /// A runtime that shuts down frees its memory with the app's queues still there.
    pub fn drop_queues_in(&self, freed: Range<u64>) {
        let State { gpus, queues, .. } = &mut *lock(&self.state);
        let is_freed = |pointer: Ptr| freed.contains(&pointer.0);
        queues.retain(|Queue { gpu, ring, .. }| {
            !(is_freed(ring.base) || is_freed(ring.read_index) || gpus[*gpu].doorbells.is_some_and(is_freed))
        });
        for gpu in gpus {
            gpu.doorbells.take_if(|page| is_freed(*page));
        }
    }

    /// Looks at the doorbells soon, since a thread is about to wait for the GPU.
    pub fn wake(&self) {
        if self.sleeping_deeply.swap(false, Relaxed)
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
    }

    fn run(&self, driver: &Driver) -> ! {
        // SAFETY: this changes only the thread's timer slack, which would add 50 µs to each sleep.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1) };
        loop {
            let sleep = lock(&self.state).catch_up(driver);
            self.sleeping_deeply.store(sleep > DEEP_SLEEP_NS, Relaxed);
            thread::park_timeout(Duration::from_nanos(sleep));
        }
    }
}

/// The thread blocks every signal, as the app's handlers don't expect it.
fn spawn(driver: &'static Driver) -> Thread {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: sigfillset fills `all`, and pthread_sigmask fills `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let spawned = thread::Builder::new().name("vgpu".into()).spawn(move || {
        let run = std::panic::AssertUnwindSafe(|| driver.engine.run(driver));
        std::panic::catch_unwind(run).unwrap_or_else(|_| fail!("the simulator panicked"))
    });
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    spawned.unwrap_or_else(|error| fail!("no thread: {error}")).thread().clone()
}

impl State {
    /// Brings the simulation up to the present, and returns how long to sleep.
    fn catch_up(&mut self, driver: &Driver) -> u64 {
        self.read_doorbells();
        let now = clock::now();
        while let Some(due) = self.next_due().filter(|&due| due < now) {
            self.settle(driver, due);
        }
        for queue in &mut self.queues {
            queue.submitted = queue.announced;
        }
        self.settle(driver, now);

        let poll = (now.saturating_sub(self.last_activity) / IDLE_TIME_PER_SLEEP).min(LONGEST_SLEEP_NS);
        let until_due = self.next_due().map_or(u64::MAX, |due| due.saturating_sub(clock::now()));
        poll.min(until_due).max(SHORTEST_SLEEP_NS)
    }

    /// Two threads may ring out of order between polls, so the write index counts, not the value.
    fn read_doorbells(&mut self) {
        for queue in &mut self.queues {
            let Some(page) = self.gpus[queue.gpu].doorbells else { continue };
            let doorbell = page.at(queue.doorbell_offset).atomic64();
            if doorbell.load(Relaxed) != SILENT {
                doorbell.swap(SILENT, AcqRel);
                queue.announced = queue.ring.write_index.atomic64().load(Acquire);
            }
        }
    }

    fn next_due(&self) -> Option<u64> {
        self.queues.iter().filter_map(|queue| queue.processor.next_due(self.time)).min()
    }

    /// One queue's signal can release another, so this goes round until none moves.
    fn settle(&mut self, driver: &Driver, time: u64) {
        self.time = time;
        loop {
            let mut moved = false;
            for Queue { gpu, settings, submitted, processor, .. } in &mut self.queues {
                let gpu = &mut self.gpus[*gpu];
                let mut step = Step { driver, gpu, settings: *settings, time, submitted: *submitted };
                moved |= !settings.suspended && processor.advance(&mut step);
            }
            if !moved {
                return;
            }
            self.last_activity = time;
        }
    }
}
