//! Bad input is refused before the app starts, in one message that names the cause.

use std::{fs, process::Command};

use crate::common::live::{SAMPLER, Scratch, said};

fn refusal(options: &str, definitions: &str) -> String {
    let scratch = Scratch::new();
    fs::write(scratch.path().join("my.yaml"), definitions).unwrap();
    let mut command = scratch.enter(Command::new(SAMPLER));
    let output = command.arg("run").args(options.split(' ')).args(["--", "echo", "ran"]).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b""[..]), "{}", said(&output));
    assert!(!scratch.path().join("sampler-out").exists());
    said(&output)
}

#[test]
fn an_unknown_metric_gets_the_nearest_name() {
    assert!(refusal("-m LDSBankConflicts", "").contains("`LDSBankConflict`"));
}

#[test]
fn a_broken_formula_is_shown_with_file_line_and_mark() {
    let message =
        refusal("--defs my.yaml", "metrics:\n  mine:\n    unit: x\n    description: y\n    formula: 1 + * 2\n");
    assert!(
        message.contains("my.yaml:5") && message.contains("formula: 1 + * 2") && message.contains('^'),
        "{message}"
    );
}

#[test]
fn a_cycle_among_metrics_is_named() {
    let metric = |name, formula| format!("  {name}: {{unit: x, description: y, formula: {formula} + 1}}\n");
    let message = refusal("--defs my.yaml", &format!("metrics:\n{}{}", metric("hen", "egg"), metric("egg", "hen")));
    assert!(message.contains("hen") && message.contains("egg") && message.contains("my.yaml"), "{message}");
}

#[test]
fn a_folder_that_cant_be_written_is_named() {
    let message = refusal("-d my.yaml/out", "");
    assert!(message.contains("can't write captures in") && message.contains("my.yaml/out"), "{message}");
}

#[test]
fn a_missing_program_ends_as_in_a_shell() {
    let output = Scratch::new().enter(Command::new(SAMPLER)).args(["run", "--", "no-such-app"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127));
    assert!(said(&output).contains("no-such-app: no such program"), "{}", said(&output));
}
