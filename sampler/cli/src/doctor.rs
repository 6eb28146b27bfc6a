//! `sampler doctor`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

/// What was found on this machine, what is missing, and how to mend it
#[derive(Args)]
#[command(hide = true)]
pub struct Arguments {}

pub fn doctor(_: &Arguments) -> Result<ExitCode> {
    bail!("this build has no doctor")
}
