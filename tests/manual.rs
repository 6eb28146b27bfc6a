//! Shell completions and manual pages.

mod common;

use std::{fs, process::Command};

use common::{
    live::{Scratch, succeed},
    sampler,
};

fn printed(command: &mut Command) -> String {
    String::from_utf8(succeed(command).stdout).unwrap()
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let scratch = Scratch::new();
    fs::write(scratch.path().join("script"), printed(sampler().args(["completions", "bash"]))).unwrap();
    let press_tab = r#"source ./script; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#
        _sampler "$0" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("rep", "report"), ("run --overh", "--overhead"), ("report --format j", "json")] {
        let mut bash = scratch.enter(Command::new("bash"));
        assert_eq!(printed(bash.args(["-c", press_tab, "sampler"]).args(typed.split(' '))).trim(), offered);
    }
}

#[test]
fn every_page_that_the_manual_refers_to_is_written() {
    let scratch = Scratch::new();
    succeed(scratch.enter(sampler()).args(["man", "man1"]));
    let page = |name: &str| fs::read_to_string(scratch.path().join(format!("man1/{name}.1"))).unwrap();
    let main = printed(sampler().arg("man"));
    assert_eq!(main, page("sampler"));
    let names: Vec<_> = main.lines().filter_map(|line| Some(line.strip_suffix("(1)")?.replace('\\', ""))).collect();
    assert!(names.iter().any(|name| name == "sampler-report"), "{main}");
    names.iter().for_each(|name| assert!(page(name).contains(&format!(".TH {name} 1"))));
    assert!(page("sampler-run").contains(r"\-\-overhead"));
}
