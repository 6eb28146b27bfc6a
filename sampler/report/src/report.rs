//! Strata gathered into the groups that rows cover, and ranked.

use std::rc::Rc;

use foldhash::HashMap;
use indexmap::IndexMap;
use sampler_capture::{Device, Overhead, Process, Size};
use sampler_metrics::{Catalog, Definitions};

use crate::{
    Aggregator, By, Options, Row,
    aggregate::{Entry, Key},
    model::{DURATION, Model},
    row,
    stratum::Stratum,
    text,
};

/// Everything that the output formats need. Rows are computed as they are asked for.
pub struct Report<'a> {
    pub definitions: &'a Definitions,
    pub options: &'a Options,
    pub processes: Vec<Process>,
    /// Ranked; `--top` is not yet applied.
    pub groups: Vec<Group>,
    pub warnings: Vec<String>,
    /// What sampling cost the process that it cost the most, for its time.
    pub overhead: Option<Overhead>,
    catalogs: HashMap<String, Catalog<'a>>,
    pub(crate) models: Vec<Model>,
}

/// The launches that one row covers. A field is none where they differ in it.
pub struct Group {
    pub host: Option<String>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub gpu: Option<u32>,
    pub kernel: Option<Rc<str>>,
    pub code: Option<u64>,
    pub dispatch: Option<u64>,
    pub size: Option<Size>,
    pub launches: u64,
    /// Nanoseconds in these launches, counting each shape's at its samples' mean.
    pub time: Option<f64>,
    pub(crate) model: usize,
    pub(crate) strata: Vec<Stratum>,
}

/// The one value that all of `values` are.
fn same<T: PartialEq>(values: impl IntoIterator<Item = Option<T>>) -> Option<T> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)?
}

impl<'a> Aggregator<'a> {
    pub fn finish(mut self) -> Report<'a> {
        let by = self.options.by;
        let mut warnings = self.warnings();
        let mut members: IndexMap<Key, Vec<(Key, Entry)>> = IndexMap::new();
        for (key, entry) in std::mem::take(&mut self.entries) {
            let kernel = key.kernel.clone().filter(|_| by >= By::Kernel);
            let group = Key { kernel, size: key.size.filter(|_| by >= By::Shape), ..key.clone() };
            if entry.stratum.launches() > 0 {
                members.entry(group).or_default().push((key, entry));
            }
        }
        let groups = members.into_iter().map(|(key, members)| self.group(key, members)).collect();
        let share = |overhead: &Overhead| (overhead.gpu + overhead.host) as f64 / overhead.elapsed as f64;
        let overhead = self.overheads.iter().copied().max_by(|a, b| share(a).total_cmp(&share(b)));
        let Self { definitions, options, processes, catalogs, models, unfinished, .. } = self;
        if unfinished > 0 {
            let who = text::count(unfinished as u64, "process", "processes");
            warnings.push(format!("{who} did not finish (killed, or still running); the last second may be missing"));
        }
        let mut report = Report { definitions, options, processes, groups, warnings, overhead, catalogs, models };
        report.rank();
        report
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = (self.notices.iter())
            .map(|(text, launches)| match launches {
                Some(launches) => format!("{}: {text}", text::count(*launches, "launch", "launches")),
                None => text.clone(),
            })
            .collect();
        let passes = self.entries.values().map(|entry| entry.stratum.launches.len()).max().unwrap_or(0);
        let differs =
            |stratum: &Stratum| (0..passes).any(|pass| stratum.launches.get(pass) != Some(&stratum.launches()));
        if let Some((name, _)) =
            self.entries.iter().find(|(_, entry)| differs(&entry.stratum)).and_then(|(key, _)| key.kernel.as_ref())
        {
            let name = text::shorten(name, 40);
            warnings
                .push(format!("the replays differ: they did not launch `{name}` equally often or with the same sizes"));
        }
        warnings
    }

    fn group(&self, key: Key, members: Vec<(Key, Entry)>) -> Group {
        let places = || members.iter().flat_map(|(_, entry)| &entry.places);
        let processes = || places().map(|&(process, _)| &self.processes[process]);
        let mut group = Group {
            host: same(processes().map(|process| Some(&process.host))).filter(|host| !host.is_empty()).cloned(),
            pid: same(processes().map(|process| process.pid)),
            rank: same(processes().map(|process| process.rank)),
            gpu: same(places().map(|(_, gpu)| Some(gpu.0))),
            code: key.kernel.as_ref().and_then(|(_, code)| *code),
            kernel: key.kernel.map(|(name, _)| name),
            dispatch: same(members.iter().map(|(_, entry)| entry.dispatch)),
            size: same(members.iter().map(|(key, _)| key.size)),
            launches: members.iter().map(|(_, entry)| entry.stratum.launches()).sum(),
            time: None,
            model: key.model,
            strata: members.into_iter().map(|(_, entry)| entry.stratum).collect(),
        };
        let duration = row::compute(&self.models[group.model], &group, DURATION, None);
        group.time = duration.value.map(|mean| mean * duration.covered as f64);
        group
    }
}

impl Report<'_> {
    /// Dispatches stay in launch order unless only some are wanted.
    fn rank(&mut self) {
        let Options { by, sort, top, .. } = self.options;
        let mut ranked: Vec<(f64, Group)> = std::mem::take(&mut self.groups)
            .into_iter()
            .map(|group| {
                let model = &self.models[group.model];
                let weight = match sort {
                    Some(_) => row::compute(model, &group, model.hidden - 1, None).value,
                    None if *by == By::Dispatch && top.is_none() => group.dispatch.map(|id| -(id as f64)),
                    None => group.time,
                };
                (weight.unwrap_or(f64::NEG_INFINITY), group)
            })
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.groups = ranked.into_iter().map(|(_, group)| group).collect();
    }

    /// The groups that `--top` leaves.
    pub fn shown(&self) -> &[Group] {
        &self.groups[..self.options.top.unwrap_or(usize::MAX).min(self.groups.len())]
    }

    /// A group's row for each metric.
    pub fn rows<'r>(&'r self, group: &'r Group) -> impl Iterator<Item = Row<'r>> {
        let model = &self.models[group.model];
        let every = self.processes.iter().filter_map(|process| process.every).max().unwrap_or(1);
        (model.hidden..model.evaluator.metrics.len()).map(move |metric| row::compute(model, group, metric, Some(every)))
    }

    pub fn device(&self, group: &Group) -> &Device {
        &self.models[group.model].device
    }

    /// Each kind of GPU in the report.
    pub fn devices(&self) -> Vec<&Device> {
        let mut devices = Vec::new();
        for model in &self.models {
            if !devices.contains(&&model.device) {
                devices.push(&model.device);
            }
        }
        devices
    }

    /// A device's figures, whether reported or derived.
    pub fn figures(&self, device: &Device) -> IndexMap<&str, f64> {
        let catalog = &self.catalogs[&device.arch];
        let names = self.definitions.merged().figures.keys();
        names.filter_map(|name| Some((name.as_str(), catalog.figure(device, name)?))).collect()
    }

    /// Whether some source recorded a column of this name.
    pub fn has_column(&self, name: &str) -> bool {
        self.models.iter().any(|model| model.columns.iter().any(|column| column == name))
    }

    /// The first wanted value that is missing, and why. A set doesn't ask for what a GPU can't give.
    pub fn first_missing(&self) -> Option<String> {
        if self.groups.is_empty() {
            return Some("there are no launches to report on".to_owned());
        }
        self.shown().iter().find_map(|group| {
            let row = self.rows(group).find(|row| row.value.is_none() && row.is_wanted())?;
            let of =
                group.kernel.as_ref().map(|name| format!(" for `{}`", text::shorten(name, 40))).unwrap_or_default();
            Some(format!("{} has no value{of}: {}", row.metric.request.label, row.note))
        })
    }
}
