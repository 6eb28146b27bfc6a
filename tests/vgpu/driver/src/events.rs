//! KFD events, on which the runtime's threads sleep until the GPU raises an interrupt.
//!
//! This runs in the app's threads and so counts in benchmarks. The runtime waits on thousands of
//! events at once under some tools, which must cost no more here than in the kernel.

use crate::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A signal event's id is also its slot in the event page. Other kinds have the ids from here on.
const SIGNAL_LIMIT: usize = 4096;
const LIMIT: usize = SIGNAL_LIMIT + 256;

#[derive(Clone, Copy)]
struct Event {
    auto_reset: bool,
    signalled: bool,
    /// One more than the number of times it was raised.
    age: u64,
}

/// One of the events in a wait.
pub struct Awaited {
    pub id: u32,
    /// The age that the caller last saw, or 0 if it doesn't keep track. A wait updates it.
    pub age: u64,
}

struct Waiter {
    /// A bit for each event that has yet to fire.
    pending: [u64; LIMIT / 64],
    all: bool,
    outcome: Option<Result<(), i32>>,
    wake: Arc<Condvar>,
}

impl Waiter {
    /// Returns whether it was waiting for the event.
    fn notify(&mut self, id: usize, outcome: Result<(), i32>) -> bool {
        let (word, bit) = (&mut self.pending[id / 64], 1 << (id % 64));
        if *word & bit == 0 || self.outcome.is_some() {
            return false;
        }
        *word &= !bit;
        if outcome.is_err() || !self.all || self.pending.iter().all(|&word| word == 0) {
            self.outcome = Some(outcome);
            self.wake.notify_one();
        }
        true
    }
}

struct Table {
    events: Vec<Option<Event>>,
    /// Unused ids of signal events and of the others.
    free: [Vec<u32>; 2],
    waiters: Vec<Waiter>,
}

impl Table {
    fn event(&mut self, id: u32) -> Result<&mut Event, i32> {
        self.events.get_mut(id as usize).and_then(Option::as_mut).ok_or(libc::EINVAL)
    }

    fn free_ids(&mut self, signal: bool) -> &mut Vec<u32> {
        &mut self.free[usize::from(!signal)]
    }

    /// Returns how many threads were waiting for the event.
    fn notify(&mut self, id: u32, outcome: Result<(), i32>) -> usize {
        self.waiters.iter_mut().map(|waiter| usize::from(waiter.notify(id as usize, outcome))).sum()
    }
}

pub struct Events(Mutex<Table>);

impl Default for Events {
    fn default() -> Self {
        let free = [1..SIGNAL_LIMIT, SIGNAL_LIMIT..LIMIT].map(|ids| ids.rev().map(|id| id as u32).collect());
        Events(Mutex::new(Table { events: vec![None; LIMIT], free, waiters: Vec::new() }))
    }
}

impl Events {
    pub fn is_signal(id: u32) -> bool {
        (id as usize) < SIGNAL_LIMIT
    }

    pub fn create(&self, signal: bool, auto_reset: bool) -> Result<u32, i32> {
        let mut table = lock(&self.0);
        let id = table.free_ids(signal).pop().ok_or(libc::ENOSPC)?;
        table.events[id as usize] = Some(Event { auto_reset, signalled: false, age: 1 });
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> Result<(), i32> {
        let mut table = lock(&self.0);
        table.events.get_mut(id as usize).and_then(Option::take).ok_or(libc::EINVAL)?;
        table.free_ids(Self::is_signal(id)).push(id);
        table.notify(id, Err(libc::EIO));
        Ok(())
    }

    pub fn raise(&self, id: u32) -> Result<(), i32> {
        let mut table = lock(&self.0);
        table.event(id)?.age += 1;
        let heard = table.notify(id, Ok(())) > 0;
        let event = table.event(id)?;
        event.signalled = !(event.auto_reset && heard);
        Ok(())
    }

    /// An interrupt can come after the runtime has seen the signal's value and destroyed its event.
    pub fn interrupt(&self, id: u32) {
        self.raise(id).ok();
    }

    pub fn reset(&self, id: u32) -> Result<(), i32> {
        lock(&self.0).event(id)?.signalled = false;
        Ok(())
    }

    /// Returns false when the time ran out.
    pub fn wait(&self, awaited: &mut [Awaited], all: bool, limit: Duration) -> Result<bool, i32> {
        let mut table = lock(&self.0);
        let (mut pending, mut fired) = ([0; LIMIT / 64], 0);
        for &Awaited { id, age } in awaited.iter() {
            let event = table.event(id)?;
            if event.signalled || age != 0 && age != event.age {
                fired += 1;
            } else {
                pending[id as usize / 64] |= 1 << (id % 64);
            }
            event.signalled &= !event.auto_reset;
        }

        if fired < awaited.len() && (all || fired == 0) {
            let wake = Arc::new(Condvar::new());
            table.waiters.push(Waiter { pending, all, outcome: None, wake: wake.clone() });
            let is_mine = |waiter: &Waiter| Arc::ptr_eq(&waiter.wake, &wake);
            let is_waiting = |table: &mut Table| table.waiters.iter().any(|one| is_mine(one) && one.outcome.is_none());
            table = wake.wait_timeout_while(table, limit, is_waiting).unwrap_or_else(PoisonError::into_inner).0;
            let mine = table.waiters.extract_if(.., |waiter| is_mine(waiter)).next();
            let Some(outcome) = mine.and_then(|waiter| waiter.outcome) else { return Ok(false) };
            outcome?;
        }

        for wanted in awaited.iter_mut().filter(|wanted| wanted.age != 0) {
            wanted.age = table.event(wanted.id).map_or(wanted.age, |event| event.age);
        }
        Ok(true)
    }
}
