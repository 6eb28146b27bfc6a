//! How soon there are values, and how close they and their intervals come to the truth.

use std::{collections::HashMap, fs};

use anyhow::{Context, Result, bail, ensure};
use vgpu::{Device, Runtime};

use super::{Row, Trial, printed, report};
use crate::{measure, paths, table::Table};

pub fn run(table: &mut Table, runtime: &Runtime) -> Result<()> {
    let (_, plan) = measure::once(paths::sampler()?.args("plan --arch gfx942 -m all --format json".split(' ')))?;
    let plan: serde_json::Value = serde_json::from_str(&plan)?;
    let groups = plan["groups"].as_array().context("the plan has no groups")?.len() as u64;
    let launches = launches_to_cover(runtime, groups)?;
    table.at_most("Launches until every metric has a value", launches as f64, groups as f64, "launches");
    for samples in [30, 100] {
        intervals(table, runtime, samples)?;
    }
    replayed(table, runtime, groups)
}

fn launches_to_cover(runtime: &Runtime, groups: u64) -> Result<u64> {
    for launches in 1..=4 * groups {
        let trial = Trial::new(runtime, runtime.vgpu(Device::Mi300x).sample_cost_us(200))?;
        trial.sample("-m all", &format!("launch --kernel k:65536:256 --count {launches}"))?;
        let rows = trial.report("-m all")?.1.rows;
        if !rows.is_empty() && rows.iter().all(|row| row.status != "too_few") {
            return Ok(launches);
        }
    }
    bail!("{} launches don't give every metric a value", 4 * groups)
}

/// Each of a run's kernels is one trial. All counts drift from 0.9 to 1.1 of their mean over the run.
fn intervals(table: &mut Table, runtime: &Runtime, samples: u64) -> Result<()> {
    const TRIALS: u64 = 2000;
    const SIGMA: f64 = 0.5;
    let (hits, misses) = (3e6, 1e6);
    let last = (TRIALS * samples - 1) as f64;
    let drift = Vec::from_iter((0..TRIALS * samples).map(|launch| 0.9 + 0.2 * launch as f64 / last));
    let workload = tempfile::NamedTempFile::new()?;
    let events = format!("{{TCC: {{17: {hits}, 19: {misses}}}}}");
    let kernel = format!("{{name: kernel_, nanoseconds: 2000, noise: {SIGMA}, cold: {drift:?}, events: {events}}}");
    fs::write(&workload, format!("kernels: [{kernel}]"))?;
    let trial = Trial::new(runtime, runtime.vgpu(Device::Mi210).workload(&workload).seed(samples))?;
    trial.sample("--every 1 -m TCC_HIT,l2.hit_rate", &format!("many-kernels --kernels {TRIALS} --count {samples}"))?;
    let rows = trial.report("")?.1.rows;

    for (metric, truth) in [("TCC_HIT", hits), ("l2.hit_rate", 100.0 * hits / (hits + misses))] {
        let figures = |row: &Row| Some((row.value?, row.ci_low?, row.ci_high?)).filter(|_| row.samples == samples);
        let trials = Vec::from_iter(rows.iter().filter(|row| row.metric == metric).filter_map(figures));
        ensure!(trials.len() as u64 == TRIALS, "only {} trials have an interval for {metric}", trials.len());
        let mean = |of: &dyn Fn(&(f64, f64, f64)) -> f64| trials.iter().map(of).sum::<f64>() / TRIALS as f64;
        let missed = mean(&|&(_, low, high)| f64::from(u8::from(truth < low || high < truth)));
        // The width that one who knew the values' true scatter would give.
        let needed = 2.0 * 1.96 * mean(&|(value, ..)| (value - truth).powi(2)).sqrt();
        let figure = format!("95% intervals of `{metric}`, {samples} samples");
        table.at_most(&format!("{figure}: miss the true value"), 100.0 * missed, 7.0, "%");
        table.at_most(&format!("{figure}: width"), mean(&|(_, low, high)| high - low) / needed, 1.2, "times the least");
    }
    Ok(())
}

/// Each of the recording's 16 L2 channels is the sum of that channel on every die. Gives the
/// recording's name for a metric, and the metric's weight in it: counts add up, and ratios average.
fn as_recorded(metric: &str) -> (String, f64) {
    let dies = f64::from(Device::Mi325x.figures().xccs);
    let channel = || {
        let (name, index) = metric.strip_suffix(']')?.split_once('[')?;
        let is_ratio = name.ends_with("_rate") || name.ends_with("_latency");
        Some((format!("{name}[{}]", index.parse::<u32>().ok()? % 16), if is_ratio { 1.0 / dies } else { 1.0 }))
    };
    channel().unwrap_or_else(|| (metric.to_owned(), 1.0))
}

fn replayed(table: &mut Table, runtime: &Runtime, groups: u64) -> Result<()> {
    const SAMPLES_PER_GROUP: u64 = 300;
    let recording = paths::shared("recordings/workloads/gemm-swizzle-mi325x")?;
    let mut recorded = report(&recording, "-m all --top 1")?.1.rows;
    recorded.retain(|row| row.value.is_some_and(|value| value != 0.0));
    let top = recorded.first().context("the recording has no values")?;
    let loops = (SAMPLES_PER_GROUP * groups).div_ceil(top.launches);

    let machine = runtime.vgpu(Device::Mi325x).replay(&recording, paths::shared("facts/events.csv")?);
    let trial = Trial::new(runtime, machine)?;
    printed(trial.command("--every 1 -m all", &format!("replay --loops {loops}"))?.arg("--workload").arg(&recording))?;
    let sampled = trial.report("-m all --top 1")?.1.rows;
    ensure!(sampled.first().is_some_and(|row| row.kernel == top.kernel), "another kernel came out on top");
    let mut values = HashMap::<String, f64>::new();
    for row in &sampled {
        let Some(value) = row.value else { continue };
        let (name, weight) = as_recorded(&row.metric);
        *values.entry(name).or_default() += weight * value;
    }
    let is_near = |row: &Row| values.get(&row.metric).zip(row.value).is_some_and(|(a, b)| (a / b - 1.0).abs() <= 0.02);
    let off = recorded.iter().filter(|row| !is_near(row)).count();
    let figure = format!("`gemm-swizzle-mi325x`: of {} metrics, over 2% from the recording", recorded.len());
    table.at_most(&figure, 100.0 * off as f64 / recorded.len() as f64, 5.0, "%");
    Ok(())
}
