//! A capture of each released format version must open, whole, for good. The files are never remade.

mod common;

use common::live::{Scratch, row, said, succeed};

/// Rank 1 on a simulated MI300X: 900 launches each of two kernels, a user's metric, and a size limit
/// that left sums and histograms in place of some samples.
#[test]
fn a_capture_of_version_1_opens_whole() {
    let scratch = Scratch::new();
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1.sampler"), scratch.path().join("v1.sampler"))
        .unwrap();
    assert_eq!(said(&succeed(scratch.enter(common::sampler()).args(["report", "v1.sampler"]))), "");
    let rows = scratch.rows("v1.sampler");
    let expected = [("a", [3_682_528.0, 5000.0, 64.0]), ("b", [3_682_624.0, 2000.0, 5.0])];
    for (kernel, values) in expected {
        for (metric, value) in ["hits_per_wave", "duration", "SQ_WAVES"].into_iter().zip(values) {
            let row = row(&rows, kernel, metric);
            let seen = ["rank", "launches", "samples", "value", "median"].map(|column| row.number(column));
            assert_eq!(seen, [1.0, 900.0, 900.0, value, value], "{metric} of {kernel}");
            assert_eq!(["arch", "simulated", "status"].map(|column| row.text(column)), ["gfx942", "true", "ok"]);
        }
    }
    assert!((1..1800).contains(&scratch.rows("v1.sampler --by dispatch -m duration").len()));
}
