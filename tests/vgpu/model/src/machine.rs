//! The description of a simulated machine, which the launcher writes and the driver reads.

use crate::{Arch, Counter, Device};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Machine {
    pub gpus: Vec<Device>,
    /// The minor version of the KFD interface; the major one is 1.
    pub kfd_minor: u32,
    /// GPU time for one sample: half in the start packet and half in the read packet.
    pub sample_cost_ns: u64,
    pub values: Values,
}

impl Machine {
    /// Names the folder that holds [`Self::FILE`] and the files that stand for `/dev` and `/sys`.
    pub const ROOT_VARIABLE: &str = "VGPU_ROOT";
    pub const FILE: &str = "machine.json";
    pub const MAX_GPUS: usize = 8;
    pub const FIRST_RENDER_MINOR: usize = 128;
    /// KFD's ids are hashes; these at least can't be mistaken for an index.
    pub const FIRST_GPU_ID: u32 = 41_000;

    /// The period of the GPU's timestamp clock. Recorded durations need whole nanoseconds.
    pub fn tick_ns(&self) -> u64 {
        match self.values {
            Values::Replay(_) => 1,
            _ => 10,
        }
    }
}

/// Where durations and counter values come from.
#[derive(Debug, Serialize, Deserialize)]
pub enum Values {
    ClosedForm,
    /// A kernel takes the first profile that matches it.
    Workload {
        seed: u64,
        profiles: Vec<Profile>,
    },
    /// A GPU's dispatches take the profiles in turn.
    Replay(Vec<Profile>),
}

/// What one dispatch does.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// Matches the kernels whose symbol contains it.
    pub name: String,
    /// Matches every architecture when empty.
    pub archs: Vec<Arch>,
    pub nanoseconds: u64,
    /// The σ of the lognormal noise on the duration.
    pub duration_noise: f64,
    /// The σ of the lognormal noise on each total.
    pub noise: f64,
    /// Sorted by counter.
    pub counts: Vec<(Counter, Amount)>,
}

impl Profile {
    pub fn amount(&self, counter: Counter) -> Option<&Amount> {
        let index = self.counts.binary_search_by_key(&counter, |&(key, _)| key).ok()?;
        Some(&self.counts[index].1)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Amount {
    /// Spread evenly over the block's copies.
    Total(u64),
    /// In the order of [`Device::units`].
    PerUnit(Vec<u64>),
}

/// Part `rank` of `total` cut into `parts` that differ by at most one.
pub fn share(total: u64, rank: usize, parts: usize) -> u64 {
    total / parts as u64 + u64::from((rank as u64) < total % parts as u64)
}
