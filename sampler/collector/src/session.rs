//! One process's sampling, as app threads and the collector share it.

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process,
    sync::{
        Condvar, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::*},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use crossbeam::{queue::SegQueue, utils::CachePadded};
use nix::{
    sys::signal::{SigSet, SigmaskHow},
    time::ClockId,
    unistd::gettid,
};
use sampler_capture::{Device, GpuId, Phase, Position};
use sampler_metrics::Definitions;

use crate::{
    Kernel, Launch, Pace, Resources, Source,
    budget::{Allowance, Charge, FIRST_COST, UNTIMED_COST},
    census::{Census, Shape},
    collector,
    counters::Reducer,
    job,
    settings::{Settings, read_definitions},
};

/// How long an ending process waits for its capture to be written.
const ENDING: Duration = Duration::from_secs(3);
/// How many of a new shape's launches are timed while it can't have the counters.
const TIMED_OPENINGS: u64 = 4;

/// Says something on the app's stderr, if that is still open.
pub fn tell(message: &str) {
    let _ = io::stderr().write_all(format!("sampler: {}\n", message.replace(char::is_control, " ")).as_bytes());
}

pub struct Gpu {
    pub(crate) id: GpuId,
    pub(crate) groups: usize,
    /// Whether it passes the filter.
    pub(crate) wanted: bool,
    /// The nanoseconds that a sample costs it.
    pub(crate) cost: AtomicU64,
}

impl Gpu {
    pub fn has_counters(&self) -> bool {
        self.groups > 0
    }
}

/// A launch that is to be sampled.
pub struct Chosen {
    pub group: usize,
    pub phase: Phase,
    pub(crate) shape: &'static Shape,
    pub(crate) position: Position,
    pub(crate) launch: Launch,
    pub(crate) rarity: u8,
    /// What was taken from the allowance for it.
    pub(crate) charge: Charge,
    /// The thread that launched it, in a trace.
    pub(crate) thread: i32,
}

impl Chosen {
    /// When it was committed.
    pub fn time(&self) -> u64 {
        self.position.time
    }

    /// Whether its time alone is worth a sample, when it can't have the counters.
    pub fn wants_time(&self) -> bool {
        self.phase == Phase::Steady || self.shape.schedule.timed() < TIMED_OPENINGS
    }
}

/// Why a launch has no sample, or one with no counters.
#[derive(Clone, Copy)]
pub enum Skip {
    Full,
    OtherQueue,
    OtherProcess,
    Clash,
    NoTime,
    TooManyShapes,
}

impl Skip {
    pub(crate) const REASONS: [&str; 6] = [
        "not sampled with counters, as every slot for a sample was in use",
        "not sampled with counters, as another queue had them; --isolate makes queues take turns",
        "not sampled with counters, as another process had them",
        "isolation gave way after its time limit, so samples overlapped and their counters were dropped; if the \
         kernels are merely long, raise --isolate-limit",
        "the GPU gave no usable time, so the sample was dropped",
        "not counted, as the process has too many kernels",
    ];
}

pub(crate) enum Message {
    Gpu(&'static Gpu, Device, Vec<Reducer>),
    Source(Box<dyn Source>),
    Notice(String),
}

/// How far the session is from its end.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    Running,
    /// The capture is complete. Queues are still let through their turnstiles.
    Written,
    Stopped,
}

pub struct Session {
    pub settings: Settings,
    pub definitions: Definitions,
    /// The name and text of each of the user's definitions files.
    pub(crate) files: Vec<(String, String)>,
    pub(crate) backend: &'static str,
    pub(crate) folder: PathBuf,
    /// With `SAMPLER_TRACE=1` samples also tell when and where they ran. This is the start, in
    /// nanoseconds of the clock that the runtime's timestamps are on.
    pub(crate) trace_origin: Option<u64>,
    pub(crate) census: Census,
    pub(crate) allowance: Allowance,
    pub(crate) messages: SegQueue<Message>,
    pub(crate) skips: [AtomicU64; Skip::REASONS.len()],
    pub(crate) sampling: AtomicBool,
    pub(crate) broken: AtomicBool,
    /// Set once the runtime is shutting down, and its memory may not be touched.
    pub(crate) stopped: AtomicBool,
    /// The [`Pace`] that the collector keeps.
    pub(crate) pace: AtomicU8,
    /// The stage that was asked for, and the one that was reached.
    pub(crate) stages: Mutex<(Stage, Stage)>,
    pub(crate) stage_reached: Condvar,
    dispatches: CachePadded<AtomicU64>,
    started: Instant,
    pid: u32,
    thread: OnceLock<Thread>,
}

impl Session {
    /// Reads the `SAMPLER_*` variables and starts the collector's thread.
    pub fn start(builtin: Definitions, backend: &'static str) -> Result<&'static Self, String> {
        let settings = Settings::from_env().map_err(|error| error.to_string())?;
        let files = read_definitions(&settings.defs).map_err(|error| error.to_string())?;
        let texts: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        let definitions = builtin.extend(&texts).map_err(|error| error.to_string())?;
        settings.metrics.iter().try_for_each(|term| definitions.check_term(term)).map_err(|error| error.to_string())?;
        let folder = settings.dir().join(settings.run_id.clone().unwrap_or_else(job::default_run_id));
        let paused = crate::control::last_order(&folder).unwrap_or(settings.paused);
        let session = &*Box::leak(Box::new(Self {
            sampling: AtomicBool::new(!paused && settings.delay.is_none_or(|delay| delay.is_zero())),
            folder: std::path::absolute(&folder).unwrap_or(folder),
            trace_origin: (env::var_os("SAMPLER_TRACE").filter(|value| value == "1"))
                .and_then(|_| Some(Duration::from(ClockId::CLOCK_BOOTTIME.now().ok()?).as_nanos() as u64)),
            settings,
            definitions,
            files,
            backend,
            census: Census::new(),
            allowance: Allowance::new(),
            messages: SegQueue::new(),
            skips: Default::default(),
            broken: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
            pace: AtomicU8::new(Pace::Idle as u8),
            stages: Mutex::new((Stage::Running, Stage::Running)),
            stage_reached: Condvar::new(),
            dispatches: CachePadded::default(),
            started: Instant::now(),
            pid: process::id(),
            thread: OnceLock::new(),
        }));
        // The thread inherits this mask, so no signal meant for the app is ever delivered to it.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
        let thread = thread::Builder::new().name("sampler".into()).spawn(|| collector::run(session));
        let _ = mask.map(|mask| mask.thread_set_mask());
        let _ = session.thread.set(thread.map_err(|error| format!("can't start a thread: {error}"))?.thread().clone());
        Ok(session)
    }

    /// Nanoseconds since the start.
    pub fn now(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    /// False in the child of a fork, which has no collector.
    pub fn is_own_process(&self) -> bool {
        self.pid == process::id()
    }

    #[inline]
    pub fn is_sampling(&self) -> bool {
        self.sampling.load(Relaxed)
    }

    /// Whether nothing may wait for the collector any more.
    #[inline]
    pub fn is_broken(&self) -> bool {
        self.broken.load(Relaxed)
    }

    pub fn launches(&self) -> u64 {
        self.dispatches.load(Relaxed)
    }

    pub fn wants_gpu(&self, id: u32) -> bool {
        self.settings.filter.passes_gpu(GpuId(id))
    }

    /// `id` is the GPU's number on the host. With no `groups` its kernels are only timed.
    pub fn add_gpu(&self, id: u32, device: Device, groups: Vec<Reducer>) -> &'static Gpu {
        let gpu = Gpu { id: GpuId(id), groups: groups.len(), wanted: self.wants_gpu(id), cost: FIRST_COST.into() };
        let gpu = Box::leak(Box::new(gpu));
        self.messages.push(Message::Gpu(gpu, device, groups));
        gpu
    }

    pub fn add_source(&self, source: Box<dyn Source>) {
        self.messages.push(Message::Source(source));
    }

    /// Puts a warning in the capture, and prints it unless a launcher will.
    pub fn notice(&self, text: impl Into<String>) {
        self.messages.push(Message::Notice(text.into()));
    }

    pub fn skip(&self, why: Skip) {
        self.skips[why as usize].fetch_add(1, Relaxed);
    }

    /// `code` is a hash of its machine code.
    pub fn kernel(&self, symbol: &[u8], code: Option<u64>, resources: Resources) -> &'static Kernel {
        self.census.kernel(symbol, code, resources, &self.settings.filter)
    }

    /// Counts a launch, and tells whether to sample it. One that is sampled must be [committed](Self::commit).
    #[inline]
    pub fn launch(&self, gpu: &'static Gpu, kernel: &'static Kernel, launch: &Launch) -> Option<Chosen> {
        let choose = |shape: &Shape, ordinal| self.allowance.choose(&shape.schedule, ordinal, gpu.groups);
        let mut chosen = self.launch_by(gpu, kernel, launch, choose)?;
        if chosen.phase == Phase::Steady && self.settings.every.is_none() {
            chosen.rarity = chosen.shape.schedule.rarity();
        }
        Some(chosen)
    }

    /// The same for a backend that keeps the budget itself, by sampling all launches in windows.
    /// `window` is the phase of the one that is open. A shape's first launches are chosen even if none is.
    pub fn launch_in(
        &self,
        window: Option<Phase>,
        gpu: &'static Gpu,
        kernel: &'static Kernel,
        launch: &Launch,
    ) -> Option<Chosen> {
        self.launch_by(gpu, kernel, launch, |_, ordinal| match ordinal {
            1 => Some(Phase::Cold),
            ..=TIMED_OPENINGS => Some(Phase::Opening),
            _ => window,
        })
    }

    #[inline]
    fn launch_by(
        &self,
        gpu: &'static Gpu,
        kernel: &'static Kernel,
        launch: &Launch,
        under_budget: impl FnOnce(&Shape, u64) -> Option<Phase>,
    ) -> Option<Chosen> {
        let dispatch = self.dispatches.fetch_add(1, Relaxed) + 1;
        if !(kernel.wanted && gpu.wanted) {
            return None;
        }
        let Some(shape) = self.census.shape(kernel, gpu, launch) else {
            self.skip(Skip::TooManyShapes);
            return None;
        };
        let position = shape.count(dispatch);
        if !(self.is_sampling() && self.settings.filter.passes_position(&position)) {
            return None;
        }
        let phase = match self.settings.every {
            Some(every) => ((position.ordinal - 1) % every == 0).then_some(Phase::Steady),
            None => under_budget(shape, position.ordinal),
        }?;
        let group = match self.settings.replay {
            Some(pass) => usize::from(pass) % gpu.groups.max(1),
            None => shape.schedule.group(gpu.groups),
        };
        Some(Chosen { group, phase, shape, position, launch: *launch, rarity: 0, charge: Charge::default(), thread: 0 })
    }

    /// Says that the sample is being taken, and whether with its group's counters.
    pub fn commit(&self, chosen: &mut Chosen, counted: bool) {
        let Shape { schedule, gpu, .. } = chosen.shape;
        if counted {
            schedule.took_turn(gpu.groups)
        } else {
            schedule.took_time()
        }
        chosen.position.time = self.now();
        if self.trace_origin.is_some() {
            thread_local!(static THREAD: i32 = gettid().as_raw());
            chosen.thread = THREAD.try_with(|thread| *thread).unwrap_or(0);
        }
        if chosen.phase != Phase::Steady {
            chosen.charge = self.allowance.charge(gpu.cost.load(Relaxed) + UNTIMED_COST);
        }
    }

    /// Makes the collector look at least this often. That is a system call only if it didn't already.
    pub fn call(&self, pace: Pace) {
        if self.pace.fetch_max(pace as u8, AcqRel) < pace as u8 {
            self.thread.get().inspect(|thread| thread.unpark());
        }
    }

    /// Completes the capture, as the process is ending.
    pub fn finish(&self) {
        self.reach(Stage::Written);
    }

    /// Also ends the collector's thread, as the runtime is about to free what that reads.
    pub fn stop(&self) {
        self.reach(Stage::Stopped);
        self.stopped.store(true, SeqCst);
    }

    fn reach(&self, stage: Stage) {
        if !self.is_own_process() {
            return;
        }
        let mut stages = self.stages.lock().unwrap_or_else(PoisonError::into_inner);
        if stages.0 < stage {
            stages.0 = stage;
        }
        self.thread.get().inspect(|thread| thread.unpark());
        drop(self.stage_reached.wait_timeout_while(stages, ENDING, |stages| stages.1 < stage));
    }
}
