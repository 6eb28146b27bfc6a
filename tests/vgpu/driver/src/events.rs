//! KFD events, on which the runtime's threads sleep until the GPU raises an interrupt.

use crate::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A signal event's id is also its slot in the event page.
const SIGNAL_IDS: std::ops::Range<u32> = 1..4096;
const OTHER_IDS: std::ops::Range<u32> = 0x4000_0000..0x8000_0000;

struct Event {
    auto_reset: bool,
    signalled: bool,
    /// One more than the number of times it was raised.
    age: u64,
    waiters: Vec<Arc<Condvar>>,
}

/// One of the events in a wait.
pub struct Awaited {
    pub id: u32,
    /// The age that the caller last saw, or 0 if it doesn't keep track. A wait updates it.
    pub age: u64,
}

#[derive(Default)]
pub struct Events(Mutex<BTreeMap<u32, Event>>);

impl Events {
    pub fn is_signal(id: u32) -> bool {
        SIGNAL_IDS.contains(&id)
    }

    pub fn create(&self, signal: bool, auto_reset: bool) -> Result<u32, i32> {
        let mut events = lock(&self.0);
        let ids = if signal { SIGNAL_IDS } else { OTHER_IDS };
        let taken = events.range(ids.clone()).map(|(&id, _)| id);
        let id = ids.start + taken.zip(ids.clone()).take_while(|(id, next)| id == next).count() as u32;
        if id == ids.end {
            return Err(libc::ENOSPC);
        }
        events.insert(id, Event { auto_reset, signalled: false, age: 1, waiters: Vec::new() });
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> Result<(), i32> {
        let event = lock(&self.0).remove(&id).ok_or(libc::EINVAL)?;
        event.waiters.iter().for_each(|waiter| waiter.notify_one());
        Ok(())
    }

    pub fn raise(&self, id: u32) -> Result<(), i32> {
        let mut events = lock(&self.0);
        let event = events.get_mut(&id).ok_or(libc::EINVAL)?;
        event.signalled = !event.auto_reset || event.waiters.is_empty();
        event.age += 1;
        event.waiters.iter().for_each(|waiter| waiter.notify_one());
        Ok(())
    }

    /// An interrupt can come after the runtime has seen the signal's value and destroyed its event.
    pub fn interrupt(&self, id: u32) {
        self.raise(id).ok();
    }

    pub fn reset(&self, id: u32) -> Result<(), i32> {
        lock(&self.0).get_mut(&id).ok_or(libc::EINVAL)?.signalled = false;
        Ok(())
    }

    /// Returns false when the time ran out.
    pub fn wait(&self, awaited: &mut [Awaited], all: bool, limit: Duration) -> Result<bool, i32> {
        let began = Instant::now();
        let waiter = Arc::new(Condvar::new());
        let mut events = lock(&self.0);
        if !awaited.iter().all(|wanted| events.contains_key(&wanted.id)) {
            return Err(libc::EINVAL);
        }

        // An event has fired once its age differs from the one noted here. No event has age 0.
        let mut noted = Vec::with_capacity(awaited.len());
        for wanted in awaited.iter() {
            let event = events.get_mut(&wanted.id).ok_or(libc::EINVAL)?;
            let fired = event.signalled || wanted.age != 0 && wanted.age != event.age;
            noted.push(if fired { 0 } else { event.age });
            event.signalled &= !event.auto_reset;
            event.waiters.push(waiter.clone());
        }

        let outcome = loop {
            let fired = awaited
                .iter()
                .zip(&noted)
                .try_fold(0, |count, (wanted, &age)| Some(count + usize::from(events.get(&wanted.id)?.age != age)));
            let left = limit.saturating_sub(began.elapsed());
            match fired {
                None => break Err(libc::EIO),
                Some(count) if count == awaited.len() || count > 0 && !all => break Ok(true),
                Some(_) if left.is_zero() => break Ok(false),
                Some(_) => events = waiter.wait_timeout(events, left).unwrap_or_else(PoisonError::into_inner).0,
            }
        };

        for wanted in awaited {
            if let Some(event) = events.get_mut(&wanted.id) {
                event.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
                if wanted.age != 0 && outcome == Ok(true) {
                    wanted.age = event.age;
                }
            }
        }
        outcome
    }
}
