//! `sampler diff`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

/// What changed between two runs, and whether it is more than noise
#[derive(Args)]
#[command(hide = true)]
pub struct Arguments {}

pub fn diff(_: &Arguments) -> Result<ExitCode> {
    bail!("this build has no diff")
}
