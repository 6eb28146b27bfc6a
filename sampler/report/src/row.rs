//! One metric over one group: its value, how far to trust it, or why there is none.

use sampler_metrics::{
    Compiled, DispatchField, Formula, Input, Missing,
    stats::{self, Distribution, Interval, Spread},
};
use serde::Serialize;

use crate::{Group, model::Model, text};

/// An interval from fewer samples than this is called provisional.
pub(crate) const PROVISIONAL: u64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Its counters come from different dispatches, or some shapes have no sample of it.
    Estimate,
    /// Other work was on the GPU during some of its samples.
    Shared,
    TooFew,
    Unsupported,
    NoValue,
}

pub struct Row<'a> {
    pub metric: &'a Compiled,
    pub status: Status,
    pub samples: u64,
    pub value: Option<f64>,
    pub interval: Option<Interval>,
    pub spread: Option<Spread>,
    /// Why the status is not `ok`.
    pub note: String,
    /// The launches of the shapes that have samples of it.
    pub(crate) covered: u64,
}

impl Row<'_> {
    pub fn percent_of_peak(&self) -> Option<f64> {
        Some(100.0 * self.value? / self.metric.peak.filter(|&peak| peak > 0.0)?)
    }

    pub fn is_provisional(&self) -> bool {
        self.interval.is_some() && self.samples < PROVISIONAL
    }

    /// Whether it is a ratio of something that the kernel never did, such as conflicts for each LDS access.
    pub(crate) fn has_zero_divisor(&self) -> bool {
        self.value.is_none() && self.samples > 0
    }

    /// False for what a set or glob chose, but this architecture doesn't have.
    pub fn is_wanted(&self) -> bool {
        self.metric.request.explicit || self.status != Status::Unsupported
    }
}

/// `every` is how many launches there are to a sample, at best.
pub(crate) fn compute<'a>(model: &'a Model, group: &Group, index: usize, every: Option<u64>) -> Row<'a> {
    let metric = &model.evaluator.metrics[index];
    let empty =
        |status, note| Row { metric, status, samples: 0, value: None, interval: None, spread: None, note, covered: 0 };
    let formula = match &metric.formula {
        Ok(formula) => formula,
        Err(missing @ Missing::Unsupported(_)) => return empty(Status::Unsupported, missing.to_string()),
        Err(missing) => return empty(Status::NoValue, missing.to_string()),
    };
    let (mut strata, mut covered, mut histogram) = (Vec::new(), 0, Distribution::default());
    let (mut shared, mut apart, mut bracketed, mut early) = (false, false, false, false);
    for stratum in &group.strata {
        let Some(choice) = stratum.choose(model, index) else { continue };
        (shared, apart, bracketed) = (shared | choice.shared, apart | choice.apart, bracketed | choice.bracketed);
        early |= choice.early;
        covered += stratum.launches();
        strata.extend(choice.strata);
        if let Some(values) = stratum.histograms.get(&metric.request.name).filter(|_| !metric.normalized) {
            histogram.merge(values);
        }
    }
    if strata.is_empty() {
        let (status, note) = why_unsampled(model, group, index, formula, every.unwrap_or(1));
        return empty(status, note);
    }
    let estimate = stats::estimate(formula, &strata);
    if estimate.value.is_none() {
        return Row { samples: estimate.samples, ..empty(Status::NoValue, "its divisor is zero".to_owned()) };
    }
    let timed = formula.inputs.contains(&Input::Dispatch(DispatchField::Duration));
    let doubts = [
        (shared, "other work may have shared the GPU"),
        (apart, "its counters come from different launches"),
        (early, "only its first launches had the GPU to themselves"),
        (covered < group.launches, "some of these launches have a shape with no sample of it"),
        (bracketed && timed, "the time includes the launch itself"),
    ];
    let notes: Vec<_> = doubts.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note).collect();
    // A histogram stands in for samples that gave way to the size limit, if it covers every shape and
    // nearly every sample: a process that was killed has one only up to its last thinning.
    let whole = group.strata.iter().all(|stratum| stratum.histograms.contains_key(&metric.request.name))
        && histogram.count() >= estimate.samples / 10 * 9;
    let values =
        if whole && histogram.count() > estimate.per_dispatch.count() { histogram } else { estimate.per_dispatch };
    Row {
        metric,
        status: match notes.len() {
            0 => Status::Ok,
            _ if shared => Status::Shared,
            _ => Status::Estimate,
        },
        samples: estimate.samples,
        value: estimate.value,
        interval: estimate.interval,
        spread: values.spread(),
        note: notes.join("; "),
        covered,
    }
}

fn why_unsampled(model: &Model, group: &Group, index: usize, formula: &Formula, every: u64) -> (Status, String) {
    let has_any = |columns: &[_]| {
        let unharmed = model.layouts.get(&(columns.to_vec(), None));
        unharmed.is_some_and(|layout| layout.program.bindings[index].is_some())
    };
    let layouts = group.strata.iter().flat_map(|stratum| stratum.tallies.keys());
    let mut layouts = layouts.filter_map(|&(layout, _)| Some(model.layouts.get_index(layout)?.0));
    if let Some(fault) = layouts.find_map(|(columns, fault)| fault.filter(|_| has_any(columns))) {
        return (Status::NoValue, model.evaluator.fault_reason(fault).to_owned());
    }
    let groups =
        || model.layouts.values().filter_map(|layout| Some((layout.turn?, layout.program.bindings[index].as_ref()?)));
    let whole = groups().filter(|(_, binding)| binding.output.is_some()).map(|(turn, _)| turn).min();
    let first_with =
        |input: usize| groups().filter(|(_, binding)| binding.columns[input].is_some()).map(|(turn, _)| turn).min();
    let Some(turn) = whole.or_else(|| (0..formula.inputs.len()).filter_map(first_with).max()) else {
        return (Status::NoValue, "it was not recorded for these launches".to_owned());
    };
    let needs = u64::from(turn).saturating_mul(every).saturating_add(1);
    let has = group.strata.iter().map(|stratum| stratum.launches()).max().unwrap_or(0);
    let note = match needs.saturating_sub(has) {
        _ if group.dispatch.is_some() => "this dispatch counted another group of counters".to_owned(),
        0 => "no launch was sampled with its counters; run longer, or use --every 1".to_owned(),
        more => {
            format!("it needs {} of one shape ({more} more), or --replay", text::count(needs, "launch", "launches"))
        }
    };
    (Status::TooFew, note)
}
