//! Which launches a sample stands for.

use sampler_capture::{Phase, Record, Sample};
use tempfile::TempDir;

use crate::{
    assert_close,
    capture::{self, Capture, kernel},
    report,
};

/// The status and value of `duration`, for 110 samples of 100 µs among 2,048 launches, once changed.
fn duration(change: impl Fn(&mut Sample)) -> (String, f64) {
    let mut records = Capture { kernels: vec![kernel("a").launched(2048, 110)], ..Capture::default() }.records();
    for record in &mut records {
        if let Record::Sample(sample) = record {
            change(sample);
        }
    }
    let folder = TempDir::new().unwrap();
    capture::write(&records, &folder.path().join("0.sampler"));
    let json = report(&folder, &["-m", "duration", "--format", "json"]).json();
    let row = &json["rows"][0];
    (row["status"].as_str().unwrap().to_owned(), row["value"].as_f64().unwrap())
}

#[test]
fn a_slow_stretch_that_was_sampled_more_often_weighs_only_as_its_launches() {
    // 22 samples of one launch in 32, then 88 slow ones of one in 8: as many launches of each.
    let (status, value) = duration(|sample| {
        let slow = sample.position.ordinal > 22;
        sample.quality.rarity = if slow { 6 } else { 10 };
        sample.values[0] *= if slow { 4.0 } else { 1.0 };
    });
    assert_eq!(status, "ok");
    assert_close(value, 250_000.0);
}

#[test]
fn a_value_from_the_first_launches_is_an_estimate_when_the_later_ones_all_shared_the_gpu() {
    let (status, value) = duration(|sample| match sample.position.ordinal {
        1 => sample.quality.phase = Phase::Cold,
        _ => (sample.quality.shared, sample.values[0]) = (true, 1.0),
    });
    assert_eq!((status.as_str(), value), ("estimate", 100_000.0));
}
