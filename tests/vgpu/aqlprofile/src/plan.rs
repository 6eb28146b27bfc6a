//! Gives each requested event a counter slot, and a place among the results.

use crate::abi::{ERROR, Event, INVALID_ARGUMENT, Status};
use crate::agent::Agent;
use vgpu_model::{Arch, Block, Registers};

#[derive(Clone, Copy)]
pub struct Planned {
    pub event: Event,
    /// It is read, but the caller isn't shown its values.
    pub hidden: bool,
    pub block: Block,
    pub registers: Registers,
    /// The event number that goes in the select register.
    pub selected: u32,
}

pub fn plan(agent: &Agent, events: &[Event]) -> Result<Vec<Planned>, Status> {
    let mut planned: Vec<Planned> = Vec::new();
    for (event, hidden) in with_levels(events) {
        let block = agent.block(event.block)?;
        let used = planned.iter().filter(|other| other.block == block && other.event.instance == event.instance);
        let registers = *block.slots(agent.arch).get(used.count()).ok_or(ERROR)?;
        planned.push(Planned { event, hidden, block, registers, selected: selected(agent.arch, block, &event)? });
    }
    if planned.is_empty() { Err(ERROR) } else { Ok(planned) }
}

/// An accumulator adds up the slot before its own. So if there is one, the events are sorted, and
/// each level that wasn't itself requested is put in as a hidden event.
fn with_levels(events: &[Event]) -> Vec<(Event, bool)> {
    let mut sorted = events.to_vec();
    if events.iter().any(|event| event.flags != 0) {
        sorted.sort_by_key(|event| (event.block, event.instance, event.id, event.flags));
    }
    let mut all: Vec<(Event, bool)> = Vec::new();
    let mut levels = Vec::new();
    for event in sorted {
        let level = Event { flags: 0, ..event };
        if event.flags != 0 && all.last().is_none_or(|&(previous, _)| previous != level) {
            levels.push((level, true));
        }
        all.push((event, false));
    }
    if !levels.is_empty() {
        all.extend(levels);
        all.sort_by_key(|&(event, hidden)| (event.block, event.instance, event.id, event.flags, !hidden));
    }
    all
}

fn selected(arch: Arch, block: Block, event: &Event) -> Result<u32, Status> {
    match event.flags & 0b111 {
        _ if event.flags != 0 && block != Block::Sq => Err(INVALID_ARGUMENT),
        // The hardware can, but the real library doesn't know gfx908's accumulators.
        1 | 2 if arch == Arch::Gfx908 => Err(INVALID_ARGUMENT),
        1 => Ok(Arch::COARSE_ACCUMULATOR),
        2 => Ok(arch.accumulator()),
        _ => Ok(event.id),
    }
}

/// The event and the id of each 64-bit word of the result buffer, in order.
pub fn results<'a>(agent: &'a Agent, planned: &'a [Planned]) -> impl Iterator<Item = (&'a Planned, u64)> {
    (0..agent.xccs).flat_map(move |xcc| {
        planned.iter().flat_map(move |one| {
            let values = agent.values_per_event(one.block);
            let first = (xcc * agent.instances(one.block) + one.event.instance) * values;
            (first..first + values).map(move |id| (one, u64::from(id)))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MI210: Agent = Agent { arch: Arch::Gfx90a, xccs: 1, engines: 8, compute_units: 104, arrays_per_engine: 1 };

    fn sq(id: u32, flags: u32) -> Event {
        Event { instance: 0, id, flags, block: Block::Sq as u32 }
    }

    fn selections(events: &[Event]) -> Result<Vec<(u32, bool)>, Status> {
        Ok(plan(&MI210, events)?.iter().map(|one| (one.selected, one.hidden)).collect())
    }

    #[test]
    fn an_accumulator_follows_its_level_which_is_hidden_unless_requested() {
        assert_eq!(selections(&[sq(9, 0), sq(5, 2)]), Ok(vec![(5, true), (185, false), (9, false)]));
        assert_eq!(selections(&[sq(5, 2), sq(5, 0)]), Ok(vec![(5, false), (185, false)]));
    }

    #[test]
    fn hidden_events_count_against_the_block_limit() {
        let accumulated: Vec<_> = (10..15).map(|id| sq(id, 2)).collect();
        assert!(selections(&accumulated[..4]).is_ok());
        assert_eq!(selections(&accumulated), Err(ERROR));
    }
}
