//! The compiled metrics for one kind of GPU and one choice of counters. Ranks share one.

use indexmap::{IndexMap, IndexSet};
use sampler_capture::{Column, Device, Gpu};
use sampler_metrics::{Catalog, DispatchField, Evaluator, Input, LayoutProgram, Request};

use crate::{Options, RECORDED};

/// The place among a model's metrics of the duration that ranks kernels, shown or not.
pub(crate) const DURATION: usize = 0;

pub(crate) struct Model {
    pub device: Device,
    pub columns: Vec<String>,
    pub evaluator: Evaluator,
    /// How many of the evaluator's first metrics are only there to rank by. The last of them does.
    pub hidden: usize,
    /// By columns, and by the fault for which some of those are discarded.
    pub layouts: IndexMap<(Vec<Column>, Option<usize>), Layout>,
}

pub(crate) struct Layout {
    pub program: LayoutProgram,
    pub turn: Option<u32>,
}

impl Model {
    pub fn new(catalog: &Catalog, gpu: Gpu, options: &Options) -> Self {
        let mut requests = vec![Request::named(DispatchField::Duration.name())];
        let sort = catalog.select(options.sort.as_slice()).into_iter().next();
        requests.extend(sort.map(|sort| Request { instance: sort.instance.or(Some(0)), ..sort }));
        let hidden = requests.len();
        let recorded = gpu.columns.iter().filter(|column| !matches!(catalog.input(column), Input::Dispatch(_)));
        let terms: IndexSet<&String> = (options.metrics.iter())
            .flat_map(|term| if term == RECORDED { recorded.clone().collect() } else { vec![term] })
            .collect();
        requests.extend(catalog.select(&terms.into_iter().cloned().collect::<Vec<_>>()));
        let columns = gpu.columns.iter().map(String::as_str);
        let evaluator = Evaluator::new(catalog, &gpu.device, columns, &requests, options.normalization);
        Self { device: gpu.device, columns: gpu.columns, evaluator, hidden, layouts: IndexMap::new() }
    }

    /// The index of a layout, which is compiled the first time.
    pub fn layout(&mut self, columns: Vec<Column>, without: Option<usize>, turn: Option<u32>) -> usize {
        let entry = self.layouts.entry((columns, without));
        let index = entry.index();
        entry.or_insert_with_key(|(columns, _)| Layout { program: self.evaluator.layout(columns, without), turn });
        index
    }

    /// The layout that a sample counts under: its own, or that less what a fault discards.
    pub fn checked_layout(&mut self, layout: usize, values: &[f64]) -> (usize, Option<usize>) {
        let ((columns, _), Layout { program, .. }) = self.layouts.get_index(layout).expect("an index that we gave");
        match self.evaluator.fault(program, values) {
            None => (layout, None),
            fault => (self.layout(columns.clone(), fault, None), fault),
        }
    }
}
