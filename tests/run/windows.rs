//! Which launches are sampled, and how much of them is kept.

use std::{fs, process::Stdio};

use crate::common::live::{Scratch, machines, row, said, succeed};

/// Runs `hsa ARGUMENTS` under `sampler run OPTIONS`, and gives what was said.
fn run(options: &str, arguments: &str) -> (Scratch, String) {
    let (runtime, device) = machines().remove(0);
    let scratch = Scratch::new();
    let mut command = scratch.run(&runtime.vgpu(device), options, runtime.program("hsa"));
    let output = succeed(command.args(arguments.split(' ')).stdin(Stdio::null()));
    (scratch, said(&output))
}

#[test]
fn filters_choose_kernels_and_launches_and_all_of_those_are_counted() {
    let (scratch, _) = run(
        "--every 1 -m SQ_WAVES -k ^a --exclude-kernel x --launch 6-",
        "launch --count 9 --kernel a:64:64 --kernel ax:64:64 --kernel b:64:64",
    );
    let rows = scratch.rows("");
    assert_eq!(rows.len(), 1);
    assert_eq!(["samples", "launches"].map(|column| row(&rows, "a", "SQ_WAVES").number(column)), [4.0, 9.0]);
}

#[test]
fn one_launch_for_each_group_gives_every_metric_a_value() {
    let (_, device) = machines().remove(0);
    let plan = succeed(crate::common::sampler().args([
        "plan",
        "-m",
        "all",
        "--format",
        "json",
        "--arch",
        device.arch().name(),
    ]));
    let plan: serde_json::Value = serde_json::from_slice(&plan.stdout).unwrap();
    let groups = plan["groups"].as_array().unwrap().len();
    let too_few = |launches: usize| {
        let (scratch, _) = run("-q -m all", &format!("launch --kernel k:4096:256 --count {launches}"));
        let rows = scratch.rows("");
        Vec::from_iter(rows.iter().filter(|row| row.text("status") == "too_few").map(|row| row.text("note").to_owned()))
    };
    assert_eq!(too_few(groups), [""; 0]);
    let notes = too_few(groups - 1);
    assert!(!notes.is_empty() && notes.iter().all(|note| note.contains("(1 more)")), "{notes:?}");
}

#[test]
fn replay_gives_a_kernel_that_runs_once_every_metric() {
    let (scratch, said) = run("--replay", "launch --kernel k:4096:256");
    let rows = scratch.rows("");
    assert!(said.contains("pass 2 of") && !said.contains("differ:"), "{said}");
    assert!(rows.iter().all(|row| row.number("launches") == 1.0 && row.text("status") != "too_few"), "{rows:?}");
}

#[test]
fn nothing_is_sampled_before_the_delay_after_the_duration_or_while_paused() {
    for options in ["--delay 1h", "--paused", "--every 1 --delay 1h", "--every 1 --delay 1ns --duration 1ns"] {
        let (scratch, _) = run(&format!("-m SQ_WAVES {options}"), "launch --kernel k:64:64 --count 50");
        let rows = scratch.rows("");
        assert_eq!(["samples", "launches"].map(|column| rows[0].number(column)), [0.0, 50.0], "{options}");
    }
}

#[test]
fn past_the_size_limit_totals_and_quartiles_stay() {
    let (runtime, device) = machines().remove(0);
    let report = |options: &str| {
        let scratch = Scratch::new();
        let workload = scratch.path().join("noisy.yaml");
        fs::write(&workload, "kernels: [{name: noisy, nanoseconds: 3000, noise: 0.5, events: {SQ: {26: 100000}}}]")
            .unwrap();
        let vgpu = runtime.vgpu(device).workload(workload).seed(1);
        let mut command =
            scratch.run(&vgpu, &format!("-q --every 1 -m SQ_INSTS_VALU --run-id r {options}"), runtime.program("hsa"));
        succeed(command.args("launch --kernel noisy:64:64 --count 20000 --signals".split(' ')));
        let files = fs::read_dir(scratch.path().join("sampler-out/r")).unwrap();
        (files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>(), scratch.rows("").remove(0))
    };
    let ((full_size, full), (size, thinned)) = (report(""), report("--max-size 100KB"));
    assert!(size <= 100_000 && full_size > 500_000, "{size} and {full_size} bytes");
    for (column, tolerance) in
        [("samples", 0.0), ("value", 1e-12), ("q1", 0.02), ("median", 0.02), ("q3", 0.02), ("max", 0.02)]
    {
        assert!(
            (thinned.number(column) / full.number(column) - 1.0).abs() <= tolerance,
            "{column}: {thinned:?} {full:?}"
        );
    }
}
