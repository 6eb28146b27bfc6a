//! One shape's samples, and which of them a metric's value rests on.

use foldhash::HashMap;
use indexmap::IndexMap;
use sampler_capture::{Phase, Quality, Size};
use sampler_metrics::{
    Binding,
    stats::{self, Distribution, Tally},
};

use crate::model::Model;

/// With fewer later samples than this, a shape's opening samples speak for all of its launches.
const ENOUGH_STEADY: u64 = 3;

#[derive(Default)]
pub(crate) struct Stratum {
    /// Its place in the order in which strata were first seen.
    pub id: usize,
    pub size: Option<Size>,
    /// By the pass of `--replay`; without it there is one.
    pub launches: Vec<u64>,
    /// By layout and quality.
    pub tallies: IndexMap<(usize, Quality), Tally>,
    /// By metric, from processes whose samples were thinned.
    pub histograms: HashMap<String, Distribution>,
}

/// The samples chosen for one metric.
pub(crate) struct Choice<'a> {
    pub strata: Vec<stats::Stratum<'a>>,
    pub shared: bool,
    pub bracketed: bool,
    /// Whether its counters come from different dispatches.
    pub apart: bool,
}

type Candidate<'a> = (Quality, &'a Binding, &'a Tally);

impl Stratum {
    pub fn launches(&self) -> u64 {
        self.launches.iter().copied().max().unwrap_or(0)
    }

    /// The best samples that give the metric: unshared before shared, whole before pieced together,
    /// and later ones before a cold first launch.
    pub fn choose<'a>(&'a self, model: &'a Model, metric: usize) -> Option<Choice<'a>> {
        let candidates = self.tallies.iter().filter_map(|(&(layout, quality), tally)| {
            Some((quality, model.layouts[layout].program.bindings[metric].as_ref()?, tally))
        });
        let chosen = (0..8).find_map(|allowed| {
            let [cold, apart, shared] = [1, 2, 4].map(|bit| allowed & bit != 0);
            let chosen: Vec<Candidate> = (candidates.clone())
                .filter(|(quality, binding, _)| {
                    (cold || quality.phase != Phase::Cold)
                        && (apart || binding.output.is_some())
                        && (shared || !quality.shared)
                })
                .collect();
            (samples(&chosen) > 0).then_some(chosen)
        })?;
        Some(Choice {
            shared: chosen.iter().any(|(quality, ..)| quality.shared),
            bracketed: chosen.iter().any(|(quality, ..)| quality.bracketed),
            apart: chosen.iter().any(|(_, binding, _)| binding.output.is_none() || binding.across_passes),
            strata: self.weigh(chosen),
        })
    }

    /// A shape's opening launches are all sampled and its later ones seldom, so each lot of samples
    /// stands for its own launches. Otherwise a warm-up would outweigh the rest of the run.
    fn weigh<'a>(&self, chosen: Vec<Candidate<'a>>) -> Vec<stats::Stratum<'a>> {
        let lot = |launches: u64, candidates: &[Candidate<'a>]| stats::Stratum {
            launches: launches.max(1) as f64,
            tallies: candidates.iter().map(|&(_, binding, tally)| (binding, tally)).collect(),
        };
        let (steady, opening): (Vec<_>, Vec<_>) =
            chosen.iter().partition(|(quality, ..)| quality.phase == Phase::Steady);
        if samples(&steady) < ENOUGH_STEADY {
            return vec![lot(self.launches(), &chosen)];
        }
        if samples(&opening) == 0 {
            return vec![lot(self.launches(), &steady)];
        }
        let early = self.tallies.iter().filter(|((_, quality), _)| quality.phase != Phase::Steady);
        let early: u64 = early.map(|(_, tally)| tally.count()).sum();
        vec![lot(early, &opening), lot(self.launches().saturating_sub(early), &steady)]
    }
}

/// How many samples have the input that the fewest have.
fn samples(candidates: &[Candidate]) -> u64 {
    let count = |input: Option<usize>| {
        let having = candidates.iter().filter(|(_, binding, _)| input.is_none_or(|at| binding.columns[at].is_some()));
        having.map(|(.., tally)| tally.count()).sum()
    };
    let inputs = candidates.first().map_or(0, |(_, binding, _)| binding.columns.len());
    (0..inputs).map(|input| count(Some(input))).min().unwrap_or_else(|| count(None))
}
