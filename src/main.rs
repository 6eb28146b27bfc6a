//! The `sampler` command.

use std::process::ExitCode;

use sampler_cli::Library;

fn main() -> ExitCode {
    let bytes = include_bytes!(concat!(env!("OUT_DIR"), "/libsampler_hsa.so"));
    sampler_cli::main(&Library { bytes, fingerprint: env!("FINGERPRINT") })
}
