//! What holds each kernel back, by the rules in the definitions.

use std::cell::RefCell;

use foldhash::HashMap;
use indexmap::IndexMap;
use sampler_metrics::{Condition, Definitions, Gap, Operand, schema::Rule, stats::Interval};
use wildmatch::WildMatchPattern;

use crate::{Group, Report, Row, Status, text};

#[derive(Clone)]
pub struct Finding<'a> {
    pub name: &'a str,
    pub rule: &'a Rule,
    /// The place of its group in the report.
    pub group: usize,
    pub evidence: String,
    /// Nanoseconds over all of the group's launches, where the rule can tell.
    pub stake: Option<f64>,
    /// What its condition reads.
    pub(crate) metrics: Vec<String>,
}

struct Parsed<'a> {
    rule: &'a Rule,
    when: Condition,
    stake: Option<Condition>,
}

fn parse(definitions: &Definitions) -> IndexMap<&str, Parsed<'_>> {
    let parse = |text: &String| Condition::parse(text, &[]).expect("definitions are checked when they are read");
    (definitions.merged().rules.iter())
        .map(|(name, rule)| {
            (name.as_str(), Parsed { rule, when: parse(&rule.when), stake: rule.stake.as_ref().map(parse) })
        })
        .collect()
}

/// The metrics that the rules read, for [`Options::consulted`](crate::Options::consulted).
pub fn metrics(definitions: &Definitions) -> Vec<String> {
    let mut names = Vec::new();
    for Parsed { rule, when, stake } in parse(definitions).values() {
        let operands = stake.iter().chain([when]).flat_map(Condition::operands);
        names.extend(operands.map(|operand| operand.metric.clone()));
        let named = rule.evidence.iter().flat_map(|clause| Rule::pieces(clause)).flat_map(|(_, metrics)| metrics);
        names.extend(named.map(str::to_owned));
    }
    names
}

/// The findings on the first `count` groups, with the most time at stake first.
pub fn find<'a>(report: &Report<'a>, count: usize) -> Vec<Finding<'a>> {
    let rules = parse(report.definitions);
    let globs = report.definitions.merged().spinning_kernels.iter();
    let spinning: Vec<_> = globs.map(|glob| WildMatchPattern::<'*', '?'>::new_case_insensitive(glob)).collect();
    let mut findings = Vec::new();
    for (place, group) in report.groups.iter().enumerate().take(count) {
        if group.kernel.as_ref().is_none_or(|name| spinning.iter().any(|glob| glob.matches(name))) {
            continue;
        }
        let totals = Totals { report, group, rows: RefCell::default() };
        let holds =
            |parsed: &&Parsed| parsed.when.evaluate(&|operand| totals.bounds(operand)).is_ok_and(Interval::holds);
        let held: IndexMap<&str, &Parsed> =
            rules.iter().map(|(&name, parsed)| (name, parsed)).filter(|(_, parsed)| holds(parsed)).collect();
        for (&name, Parsed { rule, when, stake }) in &held {
            if rule.unless.iter().any(|other| held.contains_key(other.as_str())) {
                continue;
            }
            let percent = stake.as_ref().and_then(|stake| stake.evaluate(&|operand| totals.value(operand)).ok());
            let stake = percent.zip(group.time).map(|(percent, time)| time * percent.low.clamp(0.0, 100.0) / 100.0);
            let metrics = when.operands().iter().map(|operand| operand.metric.clone()).collect();
            findings.push(Finding { name, rule, group: place, evidence: totals.evidence(rule, when), stake, metrics });
        }
    }
    findings.sort_by(|a, b| b.stake.unwrap_or(-1.0).total_cmp(&a.stake.unwrap_or(-1.0)));
    findings
}

type Found<'r> = Result<(f64, Row<'r>), Gap>;

/// One group's rows, each computed once however many rules read it.
struct Totals<'r> {
    report: &'r Report<'r>,
    group: &'r Group,
    rows: RefCell<HashMap<String, Found<'r>>>,
}

impl Totals<'_> {
    fn with<T>(&self, metric: &str, read: impl FnOnce(f64, &Row) -> T) -> Result<T, Gap> {
        let mut rows = self.rows.borrow_mut();
        let found = rows.entry(metric.to_owned()).or_insert_with(|| self.report.value(self.group, metric));
        found.as_ref().map(|(value, row)| read(*value, row)).map_err(Gap::clone)
    }

    fn bounds(&self, operand: &Operand) -> Result<Interval, Gap> {
        self.with(&operand.metric, |value, row| row.interval.unwrap_or(Interval::point(value)))
    }

    fn value(&self, operand: &Operand) -> Result<Interval, Gap> {
        self.with(&operand.metric, |value, _| Interval::point(value))
    }

    fn evidence(&self, rule: &Rule, when: &Condition) -> String {
        let quantity = |metric| self.with(metric, |value, row| text::quantity(value, &row.metric.unit)).ok();
        let clauses = rule.evidence.iter().filter_map(|clause| {
            let pieces = Rule::pieces(clause).map(|(text, metrics)| match &metrics[..] {
                [] => Some(text.to_owned()),
                _ => Some(text.to_owned() + &metrics.into_iter().find_map(quantity)?),
            });
            pieces.collect::<Option<String>>()
        });
        let any = |test: &dyn Fn(&Row) -> bool| {
            when.operands().iter().any(|operand| self.with(&operand.metric, |_, row| test(row)).unwrap_or(false))
        };
        let doubts = [
            (self.group.launches > 1 && any(&|row| row.interval.is_none()), "this rests on a single sample"),
            (any(&|row| row.status == Status::Shared), "other work may have shared the GPU"),
        ];
        let doubts = doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt.to_owned());
        clauses.chain(doubts).collect::<Vec<_>>().join("; ")
    }
}
