//! From our counter groups to the SDK's sets, and from its records to a sample's words.

use std::collections::BTreeSet;

use sampler_collector::{
    Session,
    counters::{self, Event, Group, Reducer},
};

use crate::sdk::{Axis, Counter, Sdk};

/// A counter's instances are numbered in this order, slowest first. Any other dimension comes last.
const AXES: [&str; 6] = ["XCC", "AID", "INSTANCE", "WGP", "SHADER_ENGINE", "SHADER_ARRAY"];

/// What the SDK reads for one group.
pub struct Set {
    pub config: u64,
    /// Each counter's id, the first of its words, and its dimensions.
    counters: Vec<(u64, usize, Vec<Axis>)>,
    words: usize,
}

/// The sets and reducers for the session's metrics on one GPU.
pub fn set_up(sdk: &Sdk, session: &Session, agent: u64, arch: &str) -> Result<(Vec<Set>, Vec<Reducer>), String> {
    let catalog = session.definitions.catalog(arch);
    if catalog.counters.is_empty() {
        return Err("the definitions don't know this architecture; --defs can add it".into());
    }
    let groups = counters::plan(&catalog, &session.settings.metrics())?;
    if groups.is_empty() {
        return Ok(Default::default());
    }
    define_levels(sdk, &groups, arch);
    let known = sdk.counters(agent);
    if known.is_empty() {
        return Err("rocprofiler-SDK doesn't know this architecture".into());
    }
    let (mut sets, mut reducers, mut lacking) = (Vec::new(), Vec::new(), BTreeSet::new());
    for group in groups {
        let mut set = Set { config: 0, counters: Vec::new(), words: 0 };
        let words = group.events.iter().map(|event| {
            let words = find(&known, event).map(|counter| set.add(counter, sdk.axes(counter))).unwrap_or_default();
            lacking.extend(words.is_empty().then(|| event.to_string()));
            words
        });
        let words = words.collect();
        if set.words > 0 {
            set.config = sdk.config(agent, &Vec::from_iter(set.counters.iter().map(|&(id, ..)| id)))?;
            sets.push(set);
            reducers.push(group.bind(words));
        }
    }
    if !lacking.is_empty() {
        let names = Vec::from_iter(lacking).join(", ");
        session.notice(format!("rocprofiler-SDK {} can't count {names} on {arch}", sdk.version));
    }
    Ok((sets, reducers))
}

fn level_name(event: &Event) -> String {
    format!("SAMPLER_{}", event.counter)
}

/// The SDK has no counter that is an accumulated level alone, so those are added. Each gets a raw
/// counter of its own, as the SDK would mix its results with those of the plain one.
fn define_levels(sdk: &Sdk, groups: &[Group], arch: &str) {
    let levels = groups.iter().flat_map(|group| &group.events).filter(|event| event.accumulated);
    let entry = |name: &str, how: String| {
        format!("  - {{name: {name}, description: level, definitions: [{{architectures: [{arch}], {how}}}]}}\n")
    };
    let entries = levels.map(|event| {
        let (name, Event { block, number, .. }) = (level_name(event), event);
        entry(&format!("{name}_RAW"), format!("block: {block}, event: {number}"))
            + &entry(&name, format!("expression: 'accumulate({name}_RAW, HIGH_RES)'"))
    });
    let entries = String::from_iter(BTreeSet::from_iter(entries));
    if !entries.is_empty() {
        sdk.define(&format!("rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n{entries}"));
    }
}

/// By name, as the SDK doesn't tell event numbers. A formula of the same name has no block.
fn find(known: &[Counter], event: &Event) -> Option<u64> {
    let (name, block) = if event.accumulated { (&level_name(event), "") } else { (&event.counter, &*event.block) };
    known.iter().find(|counter| counter.name == *name && counter.block == block).map(|counter| counter.id)
}

impl Set {
    /// Gives the counter's words; none if it has no instances.
    fn add(&mut self, counter: u64, mut axes: Vec<Axis>) -> Vec<u32> {
        let rank = |axis: &Axis| AXES.iter().position(|&name| axis.name.strip_prefix("DIMENSION_") == Some(name));
        axes.sort_by_key(|axis| rank(axis).unwrap_or(AXES.len()));
        let first = self.words;
        self.words += axes.iter().map(|axis| axis.size).reduce(|all, size| all * size).unwrap_or(0);
        self.counters.extend((self.words > first).then_some((counter, first, axes)));
        (first as u32..self.words as u32).collect()
    }

    /// Puts each record's value in its place. None unless there is exactly one for every place.
    pub fn words(&self, sdk: &Sdk, records: &[(u64, f64)]) -> Option<Vec<u64>> {
        let mut words = vec![None; self.words];
        for &(record, value) in records {
            let counter = sdk.counter_of(record)?;
            let (_, first, axes) = self.counters.iter().find(|&&(id, ..)| id == counter)?;
            let instance = axes.iter().try_fold(0, |at, axis| Some(at * axis.size + sdk.position(record, axis)?))?;
            words[first + instance] = Some(value as u64);
        }
        words.into_iter().collect::<Option<_>>().filter(|_| records.len() == self.words)
    }
}
