//! The rules: on real recordings, and on captures that have only the overview's counters.

use std::{collections::BTreeSet, fs, path::Path};

use crate::{
    assert_close, assert_says,
    capture::{CU_CYCLES, Kernel, kernel, run},
    report, workload,
};

fn rules(path: &impl AsRef<Path>, options: &[&str]) -> Vec<String> {
    let json = report(path, &[&["--format", "json"], options].concat()).json();
    json["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
}

fn conflicted(name: &str, share: f64) -> Kernel {
    kernel(name).with(&[("SQ_LDS_BANK_CONFLICT", share * CU_CYCLES), ("SQ_LDS_IDX_ACTIVE", 0.3 * CU_CYCLES)])
}

#[test]
fn each_microbenchmark_gets_its_own_cause_and_no_other() {
    let cases: [(_, &[&str]); 5] = [
        ("lds-conflict-mi300x", &["lds_bank_conflicts"]),
        ("lds-noconflict-mi300x", &[]),
        ("atomic-contended-mi300x", &["atomic_contention"]),
        ("copy-uncoalesced-mi300x", &["uncoalesced_access"]),
        ("l2-lowhit-mi300x", &["poor_l2_reuse"]),
    ];
    for (name, wanted) in cases {
        let Some(path) = workload(name) else { return };
        assert_eq!(rules(&path, &[]), wanted, "{name}");
    }
}

#[test]
fn real_matrix_multiplications_are_told_apart() {
    let Some(path) = workload("matmul-bf16-mi325x") else { return };
    assert_eq!(
        rules(&path, &["-k", "micro_tk"])[..3],
        ["latency_bound", "register_limited_occupancy", "lds_limited_occupancy"]
    );
    assert_eq!(rules(&path, &["-k", "Cijk"]), ["compute_bound"]);
}

#[test]
fn every_rule_can_be_decided_from_the_overviews_counters() {
    let waiting = ("SQ_WAIT_ANY", 3.0 * CU_CYCLES);
    let few_waves = [("SQ_WAVE_CYCLES", 2.0 * CU_CYCLES), ("SQ_WAIT_ANY", 0.9 * CU_CYCLES)];
    let atomics = [("TCP_TCC_ATOMIC_WITHOUT_RET_REQ", 4e6), ("TCC_ATOMIC_avr", 4e6 / 128.0), waiting];
    let base = || kernel("a");
    let mut small = base();
    small.grid = 256 * 30;
    let cases = [
        ("memory_bound", base().with(&[("TCC_EA0_RDREQ", 6e6)])),
        ("cache_bound", base().with(&[("TCC_REQ", 2e7)])),
        ("lds_bound", base().with(&[("SQ_LDS_IDX_ACTIVE", 0.8 * CU_CYCLES)])),
        ("compute_bound", base().with(&[("SQ_VALU_MFMA_BUSY_CYCLES", 3.5 * CU_CYCLES)])),
        ("latency_bound", base().with(&[waiting])),
        ("lds_bank_conflicts", conflicted("a", 0.2)),
        ("uncoalesced_access", base().with(&[("TA_TOTAL_WAVEFRONTS", 62_500.0), waiting])),
        (
            "poor_l2_reuse",
            base().lasting(15_000.0).with(&[("TCC_HIT", 1e5), ("TCC_REQ", 1e6), ("TCC_EA0_RDREQ", 1e5), waiting]),
        ),
        ("uneven_l2_channels", base().with(&[("TCC_REQ_max", 4e6 / 32.0)])),
        ("atomic_contention", base().with(&atomics).with(&[("TCC_ATOMIC_max", 4e6 / 8.0)])),
        ("register_limited_occupancy", base().with(&few_waves).with(&[("dispatch.vgprs", 256.0)])),
        ("lds_limited_occupancy", base().with(&few_waves).with(&[("dispatch.lds", 32_768.0)])),
        ("spills", base().with(&[("dispatch.scratch", 64.0)])),
        ("divergence", base().with(&[("SQ_THREAD_CYCLES_VALU", 16.0 * 0.3 * CU_CYCLES)])),
        ("small_grid", small),
    ];
    let definitions = sampler_builtin::definitions();
    let all = BTreeSet::from_iter(definitions.merged().rules.keys().map(String::as_str));
    assert_eq!(BTreeSet::from_iter(cases.iter().map(|case| case.0)), all);
    for (rule, kernel) in cases {
        assert_eq!(rules(&run([kernel]), &[]), [rule]);
    }
    assert_eq!(rules(&run([base()]), &[]), [""; 0]);
    let spread = base().with(&atomics).with(&[("TCC_ATOMIC_max", 4e6 / 100.0)]);
    assert_eq!(rules(&run([spread]), &[]), ["latency_bound"]);
}

#[test]
fn findings_are_ranked_by_the_time_at_stake_and_lead_the_table() {
    let folder = run([conflicted("longer", 0.06).launched(200, 120), conflicted("worse", 0.2)]);
    let json = report(&folder, &["--format", "json"]).json();
    assert_eq!([&json["findings"][0]["kernel"], &json["findings"][1]["kernel"]], ["worse", "longer"]);
    assert_close(json["findings"][0]["time_at_stake_ns"].as_f64().unwrap(), 0.2 * 120.0 * 1e5);
    let table = report(&folder, &[]).text();
    assert_says(&table, "in kernels LDS bank conflicts: #2 worse, 2.40 ms at stake LDSBankConflict is 20");
}

#[test]
fn a_rule_is_quiet_while_its_interval_reaches_past_the_threshold() {
    let folder = |samples| run([conflicted("a", 0.06).launched(3000, samples).noisy(0.3)]);
    let few = report(&folder(9), &["-m", "LDSBankConflict", "--format", "json"]).json();
    assert!(few["rows"][0]["value"].as_f64().unwrap() > 5.0 && few["rows"][0]["ci_low"].as_f64().unwrap() < 5.0);
    assert_eq!(few["findings"], serde_json::json!([]));
    assert_eq!(rules(&folder(900), &[]), ["lds_bank_conflicts"]);
}

#[test]
fn nothing_is_said_about_collectives() {
    assert_eq!(
        rules(&run([conflicted("ncclDevKernel_Generic_4(ncclDevKernelArgsStorage<4096ul>)", 0.2)]), &[]),
        [""; 0]
    );
}

#[test]
fn a_finding_from_a_shared_gpu_says_so() {
    let mut shared = conflicted("a", 0.2);
    shared.shared = true;
    assert_says(&report(&run([shared]), &[]).text(), "other work may have shared the GPU. Pad each row");
}

#[test]
fn users_add_rules_and_a_faulty_one_is_refused_with_its_place() {
    let folder = run([kernel("a")]);
    let defs = folder.path().join("rules.yaml");
    let options = ["--defs", defs.to_str().unwrap()];
    let write = |when: &str| {
        let rule = format!(
            "rules:\n  slow:\n    title: Slow\n    when: {when}\n    evidence: ['it takes {{duration}}']\n    advice: Hurry.\n"
        );
        fs::write(&defs, rule).unwrap();
    };
    write("duration > 50000");
    assert_says(&report(&folder, &options).text(), "Slow: #1 a It takes 100 µs. Hurry.");
    write("duraton > 50000");
    report(&folder, &options).ends(2, "rules.yaml:4: in `slow`: no metric has the main name `duraton`; did you mean");
    write("l2.hits > 1");
    report(&folder, &options).ends(2, "is a count");
}
