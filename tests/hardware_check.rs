//! `scripts/hardware-check` on the simulated GPU.

mod common;

use std::{fs, process::Command};

use common::live::{SAMPLER, Scratch, succeed};
use vgpu::Runtime;

#[test]
fn a_rehearsal_runs_to_the_end_and_says_that_it_verified_no_hardware() {
    let runtime = Runtime::all().into_iter().find(|runtime| !runtime.hip_devices.is_empty()).unwrap();
    let scratch = Scratch::new();
    let mut script = scratch.enter(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/hardware-check")));
    let output = succeed(script.env("SAMPLER", SAMPLER).arg("--simulate").arg(runtime.program("")));
    assert!(String::from_utf8_lossy(&output.stdout).contains("verified no hardware"));
    let page = fs::read_to_string(scratch.path().join("hardware-check.md")).unwrap();
    // Of the known answers, the simulator has only the number of waves.
    assert!(page.contains("verified no hardware") && page.contains("| nothing | SQ_WAVES | 4096 | 4096 |"), "{page}");
    assert!(!page.contains(" right") && !page.contains("WRONG"), "{page}");
    assert!(page.lines().any(|line| line.starts_with("| long") && line.contains("%)")), "{page}");
}
