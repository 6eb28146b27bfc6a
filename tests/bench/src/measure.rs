//! What a child process costs, as the kernel accounts for it.

use std::{
    io::Read,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// User and system time, which a busy machine disturbs far less than the wall clock.
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    /// Peak resident memory. A child starts with its parent's peak, so the benchmark itself stays small.
    pub megabytes: f64,
}

/// Runs `command`, which must succeed, and gives its cost and its standard output.
pub fn once(command: &mut Command) -> Result<(Cost, String)> {
    let start = Instant::now();
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = spawned.with_context(|| format!("can't run {command:?}"))?;
    let mut output = String::new();
    child.stdout.take().context("no pipe")?.read_to_string(&mut output)?;
    let used = child.wait4()?;
    ensure!(used.status.success(), "{command:?} ended with {}", used.status);
    let cost = Cost {
        cpu_seconds: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        wall_seconds: start.elapsed().as_secs_f64(),
        megabytes: used.rusage.maxrss as f64 / 1e6,
    };
    Ok((cost, output))
}

/// The middle value; of an even number, the upper of the two.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Cost {
    /// The median of each figure.
    pub fn median(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure));
        Self {
            cpu_seconds: of(|cost| cost.cpu_seconds),
            wall_seconds: of(|cost| cost.wall_seconds),
            megabytes: of(|cost| cost.megabytes),
        }
    }
}
