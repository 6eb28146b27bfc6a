//! Counter values and durations that come from a workload description or a recording.

use crate::{complaint, durations, hsa, machines, run, totals};
use std::fs;
use tempfile::TempDir;
use vgpu::{Device, Runtime};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

const WORKLOAD: &str = "
kernels:
  - {name: steady, arch: [gfx908], nanoseconds: 10}
  - {name: steady, nanoseconds: 12340, events: {SQ: {141: 1015808}, TCP: {3: 7}}, accumulated: {5: 99}}
  - {name: noisy, nanoseconds: 1000, noise: 0.5, events: {SQ: {141: 1000000}}}
  - {name: varying, nanoseconds: 1000, cold: [1.5], cycle: [1, 3], events: {SQ: {141: 100}}}
";

#[test]
fn a_workload_gives_its_totals_to_the_kernels_that_it_names() {
    let files = folder(&[("workload.yaml", WORKLOAD)]);
    for (runtime, device) in machines() {
        let count = |name: &str| {
            let counters = "--counter SQ:141 --counter TCP:3 --counter SQ:5:accumulated --counter SQ:9 --counter SQ:4";
            let machine = runtime.vgpu(device).workload(files.path().join("workload.yaml"));
            run(hsa(&runtime, machine, &format!("count --kernel {name}:640:64 {counters}")))
        };
        let named = count("_Z6steadyv");
        assert_eq!((totals(&named), durations(&named)), (vec![vec![1_015_808, 7, 99, 0, 10]], vec![12_340]));
        assert_eq!(totals(&count("other")), [[0, 0, 0, 0, 10]]);
    }
}

#[test]
fn cold_launches_are_followed_by_the_cycle() {
    let files = folder(&[("workload.yaml", WORKLOAD)]);
    let (runtime, device) = machines().remove(0);
    let machine = runtime.vgpu(device).workload(files.path().join("workload.yaml"));
    let printed = run(hsa(&runtime, machine, "count --kernel varying:64:64 --counter SQ:141 --count 4"));
    assert_eq!(totals(&printed).concat(), [150, 100, 300, 100]);
    assert_eq!(durations(&printed), [1500, 1000, 3000, 1000]);
}

#[test]
fn noise_keeps_the_mean_and_repeats_with_its_seed() {
    let files = folder(&[("workload.yaml", WORKLOAD)]);
    let (runtime, device) = machines().remove(0);
    let draw = |seed| {
        let machine = runtime.vgpu(device).workload(files.path().join("workload.yaml")).seed(seed);
        totals(&run(hsa(&runtime, machine, "count --kernel noisy:64:64 --counter SQ:141 --count 1000"))).concat()
    };
    let values = draw(1);
    assert_eq!(values, draw(1));
    assert_ne!(values, draw(2));
    // The standard error is 1.7%; forgetting the lognormal's bias would add 13%.
    assert!((values.iter().sum::<u64>() / 1000).abs_diff(1_000_000) < 50_000);
}

#[test]
fn a_misspelt_workload_is_refused_with_its_place() {
    let files = folder(&[("workload.yaml", "kernels:\n  - {name: k, nanoseconds: 1, events: {SQQ: {1: 1}}}")]);
    let machine = Runtime::all()[0].vgpu(Device::Mi210).workload(files.path().join("workload.yaml"));
    let said = complaint(machine.command("true"));
    assert!(said.contains("workload.yaml") && said.contains("SQQ") && said.contains("line 2"), "{said}");
}

fn recording() -> TempDir {
    let dispatches = "Kernel_Name,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,TCC_HIT_sum,Start_Timestamp,End_Timestamp\n\
        \"first(int, \"\"x\"\") [clone .kd]\",4096,256,1024,1001.0,1000,7249\n\
        second.kd,128,64,0,5,9000,9003\n";
    folder(&[
        ("sysinfo.csv", "gpu_arch\ngfx90a\n"),
        ("pmc_perf.csv", dispatches),
        ("SQ_LEVEL_WAVES.csv", "SQ_ACCUM_PREV_HIRES\n77\n88\n"),
        ("events.csv", "arch,name,block,event\ngfx90a,TCC_HIT,TCC,17\ngfx90a,SQ_LEVEL_WAVES,SQ,5\n"),
    ])
}

#[test]
fn a_recording_gives_its_rows_in_turn_to_the_nanosecond() {
    let files = recording();
    for runtime in Runtime::all() {
        let machine = runtime.vgpu(Device::Mi210).replay(&files, files.path().join("events.csv"));
        let arguments = "count --kernel k:64:64 --counter TCC:17 --counter SQ:5:accumulated --count 3";
        let printed = run(hsa(&runtime, machine.clone(), arguments));
        assert_eq!(totals(&printed), [[1001, 77], [5, 88], [1001, 77]]);
        assert_eq!(durations(&printed), [6249, 3, 6249]);
        assert_eq!(run(hsa(&runtime, machine, "own-signal --nanoseconds 0")).number("kernel_ns"), 6249);
    }
}

#[test]
fn the_replayer_launches_the_recorded_kernels() {
    let files = recording();
    let (runtime, device) = machines().remove(0);
    let mut command = hsa(&runtime, runtime.vgpu(device), "replay --loops 3 --workload");
    command.arg(files.path());
    let printed = run(command);
    let launched: Vec<_> =
        printed.launched.iter().map(|one| (&*one.kernel, one.grid[0], one.workgroup[0], one.launches)).collect();
    assert_eq!(launched, [("first(int, \"x\")", 4096, 256, 3), ("second", 128, 64, 3)]);
}

#[test]
fn a_recording_from_another_architecture_is_refused() {
    let files = recording();
    let machine = Runtime::all()[0].vgpu(Device::Mi300x).replay(&files, files.path().join("events.csv"));
    assert!(complaint(machine.command("true")).contains("recorded on gfx90a"));
}
