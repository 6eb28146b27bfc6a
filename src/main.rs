//! The `sampler` command.

use std::process::ExitCode;

use sampler_cli::Library;

fn main() -> ExitCode {
    sampler_cli::main(&Library { bytes: &[], fingerprint: "none" })
}
