//! How processes share a GPU's counters: each appends what it does to them to one file.
//!
//! An append is atomic and takes no lock, so a process may be killed at any moment. The file's
//! order is that in which the processes' simulators ran, which agrees with any order that the
//! processes keep by waiting for each other.

use crate::counters::{Credit, Phase};
use crate::work::Work;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use vgpu_model::pm4::{PERFMON_RESET, PERFMON_STOP};
use vgpu_model::{Launch, Machine};

/// A kind, a value, a grid and a workgroup.
type Words = [u32; 8];
const CONTROL: u32 = 0;
const START: u32 = 1;
const END: u32 = 2;

pub enum Entry {
    /// A write to `CP_PERFMON_CNTL`.
    Control(u32),
    Credit(Credit),
}

impl Entry {
    fn encode(self) -> Words {
        match self {
            Entry::Control(value) => [CONTROL, value, 0, 0, 0, 0, 0, 0],
            Entry::Credit(Credit { work: Work::ClosedForm(launch), phase, counted_by_sq }) => {
                let Launch { grid: [x, y, z], workgroup: [u, v, w] } = launch;
                [if matches!(phase, Phase::Start) { START } else { END }, counted_by_sq.into(), x, y, z, u, v, w]
            }
            Entry::Credit(_) => fail!("processes can share only counters that follow the closed form"),
        }
    }

    fn decode([kind, value, x, y, z, u, v, w]: Words) -> Entry {
        let phase = match kind {
            CONTROL => return Entry::Control(value),
            START => Phase::Start,
            _ => Phase::End,
        };
        let work = Work::ClosedForm(Launch { grid: [x, y, z], workgroup: [u, v, w] });
        Entry::Credit(Credit { work, phase, counted_by_sq: value != 0 })
    }
}

pub struct Journal {
    file: File,
    /// The end of this process's last reset, before which nothing matters to it.
    reset: u64,
}

fn checked<T>(outcome: std::io::Result<T>) -> T {
    outcome.unwrap_or_else(|error| fail!("the file of shared counters: {error}"))
}

impl Journal {
    pub fn open(gpu: usize) -> Option<Journal> {
        let path = Path::new(&std::env::var_os(Machine::SHARED_VARIABLE)?).join(format!("gpu{gpu}"));
        Some(Journal { file: checked(File::options().read(true).append(true).create(true).open(path)), reset: 0 })
    }

    pub fn append(&mut self, entry: Entry) {
        let resets = matches!(entry, Entry::Control(PERFMON_RESET));
        checked(self.file.write_all(entry.encode().map(u32::to_ne_bytes).as_flattened()));
        if resets {
            self.reset = checked(self.file.stream_position());
        }
    }

    /// What the counters have seen, of any process, since any process last reset them.
    pub fn credits(&mut self) -> Vec<Credit> {
        let mut bytes = Vec::new();
        checked(self.file.seek(SeekFrom::Start(self.reset)).and_then(|_| self.file.read_to_end(&mut bytes)));
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        let (mut credits, mut counting) = (Vec::new(), false);
        for entry in words.as_chunks().0.iter().copied().map(Entry::decode) {
            match entry {
                Entry::Control(PERFMON_RESET) => (credits, counting) = (Vec::new(), false),
                Entry::Control(value) => counting = value != PERFMON_STOP,
                Entry::Credit(credit) => credits.extend(counting.then_some(credit)),
            }
        }
        credits
    }
}
