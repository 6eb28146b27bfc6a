//! The headline metrics, evaluated as samples arrive. Their histograms keep the quartiles right once
//! single samples give way to the size limit.

use hdrhistogram::Histogram;
use sampler_capture::{Column, Device};
use sampler_metrics::{Catalog, DispatchField, Evaluator, LayoutProgram, Normalization, Request};

use crate::settings::DEFAULT_METRICS;

/// A longer list of metrics gives way to the default set.
const MOST_METRICS: usize = 16;
/// A series is a plain list until it is this long, which only those of the top shapes get.
const FEW: usize = 64;
/// The most series, and the most histograms, in a process. A histogram takes about 10 KB.
const ROOM: Room = Room { series: 16_384, histograms: 768 };
/// The steps below a series' smallest early value. With two digits, a bucket is then under 1% wide.
const STEPS: f64 = 256.0;

/// The metrics of one GPU, compiled for each of its layouts.
pub(crate) struct Headlines {
    evaluator: Evaluator,
    layouts: Vec<LayoutProgram>,
    gathered: Vec<f64>,
    registers: Vec<f64>,
}

impl Headlines {
    pub fn new(catalog: &Catalog, device: &Device, metrics: &[String], layouts: &[Vec<Column>]) -> Self {
        let mut requests = catalog.select(metrics);
        if requests.len() > MOST_METRICS {
            requests = catalog.select(&[DEFAULT_METRICS.to_owned()]);
        }
        let duration = |request: &Request| {
            catalog.metric(&request.name).is_some_and(|metric| metric.formula == Some(DispatchField::Duration.name()))
        };
        if !requests.iter().any(duration) {
            requests.extend(catalog.select(&[DEFAULT_METRICS.to_owned()]).into_iter().filter(duration));
        }
        let columns = layouts.iter().flatten().map(|column| column.name.as_str());
        let mut evaluator = Evaluator::new(catalog, device, columns, &requests, Normalization::PerKernel);
        evaluator.metrics.retain(|metric| metric.request.instance.is_none());
        let layouts = layouts.iter().map(|columns| evaluator.layout(columns, None)).collect();
        Self { evaluator, layouts, gathered: Vec::new(), registers: Vec::new() }
    }

    /// Adds a sample's values to its shape's series.
    pub fn add(&mut self, layout: usize, sample: &[f64], series: &mut Vec<Series>, room: &mut Room) {
        let (program, metrics) = (&self.layouts[layout], self.evaluator.metrics.len());
        if series.is_empty() {
            let fits = room.series >= metrics;
            room.series -= if fits { metrics } else { 0 };
            series.resize_with(if fits { metrics } else { 1 }, || {
                if fits { Series::Few(Vec::new()) } else { Series::None }
            });
        }
        if self.evaluator.fault(program, sample).is_some() {
            return;
        }
        program.gather(sample, &mut self.gathered);
        let covered = series.iter_mut().zip(&program.bindings);
        let covered = covered.filter(|(_, binding)| binding.as_ref().is_some_and(|binding| binding.output.is_some()));
        for ((series, _), value) in covered.zip(program.values(&self.gathered, &mut self.registers)) {
            value.inspect(|&value| series.add(value, room));
        }
    }

    /// The name and buckets of each metric that has a histogram.
    pub fn buckets<'a>(&'a self, series: &'a [Series]) -> impl Iterator<Item = (String, Vec<(f64, u64)>)> + 'a {
        self.evaluator.metrics.iter().zip(series).filter_map(|(metric, series)| {
            let Series::Many(histogram, unit) = series else { return None };
            let buckets = histogram.iter_recorded().map(|bucket| {
                let middle = histogram.median_equivalent(bucket.value_iterated_to());
                (middle as f64 * unit, bucket.count_since_last_iteration())
            });
            Some((metric.request.name.clone(), buckets.collect()))
        })
    }
}

/// What is left for new series.
pub(crate) struct Room {
    series: usize,
    histograms: usize,
}

impl Default for Room {
    fn default() -> Self {
        ROOM
    }
}

/// All of one metric's values on one shape.
pub(crate) enum Series {
    Few(Vec<f32>),
    /// In multiples of a unit.
    Many(Box<Histogram<u32>>, f64),
    /// There was no room, or a value that a histogram can't hold.
    None,
}

impl Series {
    fn add(&mut self, value: f64, room: &mut Room) {
        match self {
            Self::Few(values) if values.len() < FEW => values.push(value as f32),
            Self::Few(values) => {
                let values = std::mem::take(values);
                let least = values.iter().copied().filter(|&value| value > 0.0).min_by(f32::total_cmp);
                let histogram = Histogram::new(2).ok().filter(|_| room.histograms > 0);
                room.histograms = room.histograms.saturating_sub(1);
                let unit = least.map_or(1e-3, f64::from) / STEPS;
                *self = histogram.map_or(Self::None, |histogram| Self::Many(Box::new(histogram), unit));
                values.into_iter().map(f64::from).chain([value]).for_each(|value| self.add(value, room));
            }
            Self::Many(histogram, unit) => {
                let steps = (value / *unit).round();
                // Far below the early values, rounding to a step would be off by more than a bucket.
                let holds = value == 0.0 || (STEPS / 4.0..1e15).contains(&steps);
                if !holds || histogram.record(steps as u64).is_err() {
                    *self = Self::None;
                }
            }
            Self::None => {}
        }
    }
}
