//! How passes are joined, on small made-up files in rocprofv3's form.

use crate::Scratch;

const HEADER: &str = "Dispatch_Id,Agent_Id,Kernel_Name,Grid_Size,Workgroup_Size,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp";

/// A file in which `counter` has a value for each launch of a kernel and grid.
fn pass(counter: &str, launches: &[(&str, u32, u32)]) -> String {
    let rows = (1..).zip(launches).map(|(id, (kernel, grid, value))| {
        format!("{id},Agent 2,{kernel},{grid},64,{counter},{value},{id}000,{id}500\n")
    });
    format!("{HEADER}\n{}", String::from_iter(rows))
}

fn hits_and_misses(hits: &[(&str, u32, u32)], misses: &[(&str, u32, u32)]) -> Scratch {
    Scratch::with(&[
        ("pmc_1/host/1_counter_collection.csv", &pass("TCC_HIT_sum", hits)),
        ("pmc_2/host/2_counter_collection.csv", &pass("TCC_MISS_sum", misses)),
    ])
}

#[test]
fn passes_that_launched_in_another_order_are_joined_by_kernel_and_shape() {
    let hits = [("a", 64, 10), ("b", 64, 20), ("a", 128, 30), ("a", 64, 40)];
    let misses = [("a", 128, 70), ("a", 64, 90), ("a", 64, 60), ("b", 64, 80)];
    let report = hits_and_misses(&hits, &misses).report("--device MI300X -m l2.hit_rate --by dispatch");
    let mut rates: Vec<_> = report.column("dispatch").into_iter().zip(report.numbers("value")).collect();
    rates.sort_by_key(|&(dispatch, _)| dispatch);
    assert_eq!(rates, [("1", 10.0), ("2", 20.0), ("3", 30.0), ("4", 40.0)]);
    assert_eq!(report.column("status"), ["estimate"; 4]);
}

#[test]
fn launches_of_another_kernel_or_grid_are_not_joined() {
    for other in [("b", 64, 90), ("a", 128, 90)] {
        let report = hits_and_misses(&[("a", 64, 10)], &[other]).report("--device MI300X -m l2.hit_rate --by shape");
        assert_eq!(report.column("value"), ["", ""]);
        report.says("runs are joined only where kernel and shape agree");
    }
}

#[test]
fn files_with_the_same_counters_are_processes_rather_than_passes() {
    let scratch = Scratch::with(&[
        ("host/1_counter_collection.csv", &pass("SQ_WAVES", &[("a", 64, 1)])),
        ("host/2_counter_collection.csv", &pass("SQ_WAVES", &[("a", 64, 3)])),
    ]);
    let report = scratch.report("--device MI300X -m SQ_WAVES");
    assert_eq!([report.numbers("launches"), report.numbers("value")], [[2.0], [2.0]]);
}

#[test]
fn timestamps_too_large_for_a_float_give_the_exact_duration() {
    let text = format!("{HEADER}\n1,Agent 2,a,64,64,SQ_WAVES,1,9223372036854775809,9223372036854775816\n");
    let scratch = Scratch::with(&[("1_counter_collection.csv", &text)]);
    assert_eq!(scratch.report("--device MI300X -m duration").numbers("value"), [7.0]);
}
