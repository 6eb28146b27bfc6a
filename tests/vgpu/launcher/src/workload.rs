//! Reads a workload description: for each kernel, a duration and totals for some events.

use anyhow::{Result, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use vgpu_model::{Amount, Arch, Block, Counter, Profile};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Workload {
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kernel {
    name: String,
    #[serde(default)]
    arch: Vec<Arch>,
    nanoseconds: u64,
    #[serde(default)]
    duration_noise: f64,
    #[serde(default)]
    noise: f64,
    #[serde(default)]
    cold: Vec<f64>,
    #[serde(default)]
    cycle: Vec<f64>,
    #[serde(default)]
    events: BTreeMap<Block, BTreeMap<u32, u64>>,
    /// By SQ level event.
    #[serde(default)]
    accumulated: BTreeMap<u32, u64>,
}

pub fn read(file: &Path) -> Result<Vec<Profile>> {
    let workload: Workload = serde_yaml::from_str(&std::fs::read_to_string(file)?)?;
    workload.kernels.into_iter().map(profile).collect()
}

fn profile(kernel: Kernel) -> Result<Profile> {
    let Kernel { name, arch, nanoseconds, duration_noise, noise, cold, cycle, events, accumulated } = kernel;
    let is_sigma = |sigma| (0.0..=3.0).contains(sigma);
    ensure!(is_sigma(&noise) && is_sigma(&duration_noise), "{name}: noise is a σ from 0 to 3");
    ensure!(cold.iter().chain(&cycle).all(|factor| (0.0..=1e3).contains(factor)), "{name}: a factor is from 0 to 1000");

    let mut counts = BTreeMap::new();
    for (block, totals) in events {
        counts.extend(totals.into_iter().map(|(event, total)| (Counter::new(block, event), Amount::Total(total))));
    }
    counts.extend(accumulated.into_iter().map(|(event, total)| (Counter::accumulated(event), Amount::Total(total))));
    for Counter { block, event, .. } in counts.keys() {
        ensure!(*event <= block.event_mask(), "{name}: {} has no event {event}", block.name());
    }
    Ok(Profile {
        name,
        archs: arch,
        nanoseconds,
        duration_noise,
        noise,
        cold,
        cycle,
        counts: counts.into_iter().collect(),
    })
}
