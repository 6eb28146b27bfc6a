//! The marks on doubtful values in a table, and the key that explains them.

use indexmap::{IndexMap, IndexSet};

use crate::{Group, Report, Row, Status, roofline::Roofline, row::PROVISIONAL, text};

/// An interval from two samples is 13 standard errors wide on each side, which says nothing.
const FOR_AN_INTERVAL: u64 = 3;
/// A provisional value is marked, even with no room for its interval, from this half-width in percent.
const VAGUE: f64 = 10.0;
/// The reasons that are spelled out.
const REASONS: usize = 8;

const ABOVE_PEAK: &str = "above its peak, as counters run for longer than a short kernel does";

/// The marks that were used, and what each stands for.
#[derive(Default)]
pub(super) struct Key {
    notes: IndexMap<(&'static str, String), IndexSet<String>>,
    provisional: bool,
    theoretical: bool,
}

/// Half the width of a row's interval, in percent of its value.
fn half_width(row: &Row) -> Option<f64> {
    let (interval, value) = row.interval.zip(row.value).filter(|_| row.samples >= FOR_AN_INTERVAL)?;
    Some(if interval.high == interval.low { 0.0 } else { 50.0 * (interval.high - interval.low) / value.abs() })
}

/// Whether a row has too few samples to say how far off it is, and is not simply the one launch that there was.
fn is_unbounded(row: &Row, group: &Group) -> bool {
    row.value.is_some() && group.launches > 1 && half_width(row).is_none_or(|percent| percent >= 100.0)
}

impl Key {
    /// What goes before a row's value where that is in doubt; or a dash, in its place.
    pub fn mark(&mut self, row: &Row, name: &str) -> &'static str {
        let mark = match row.status {
            Status::Ok if row.percent_of_peak().is_some_and(|percent| percent > 101.0) => "!",
            Status::Ok => return "",
            Status::Estimate => "~",
            Status::Shared => "*",
            Status::TooFew | Status::Unsupported | Status::NoValue => "-",
        };
        let note = if mark == "!" { ABOVE_PEAK } else { &row.note };
        self.notes.entry((mark, note.to_owned())).or_default().insert(name.to_owned());
        mark
    }

    /// A row's value over `divisor`, with its mark.
    pub fn value(&mut self, row: &Row, name: &str, divisor: f64) -> String {
        format!("{}{}", self.mark(row, name), row.value.map(|value| text::number(value / divisor)).unwrap_or_default())
    }

    /// A row's interval, as a share of its value.
    pub fn error(&mut self, row: &Row, group: &Group) -> String {
        let provisional = row.is_provisional() || is_unbounded(row, group) && row.samples < PROVISIONAL;
        self.provisional |= provisional;
        let mark = if provisional { "?" } else { "" };
        match half_width(row) {
            Some(100.0..) if !provisional => "±>99%".to_owned(),
            Some(percent @ ..100.0) => format!("±{percent:.0$}%{mark}", usize::from((0.05..0.95).contains(&percent))),
            _ => mark.to_owned(),
        }
    }

    /// The mark for a provisional value that may be far off.
    pub fn vague(&mut self, row: &Row, group: &Group) -> &'static str {
        let varies =
            row.spread.is_none_or(|spread| spread.count < 2 || spread.max > spread.min * (1.0 + VAGUE / 100.0));
        let wide = half_width(row).map_or(is_unbounded(row, group) && varies, |percent| percent > VAGUE);
        let vague = wide && row.samples < PROVISIONAL;
        self.provisional |= vague;
        if vague { "?" } else { "" }
    }

    /// A group's place on the roofline.
    pub fn roof(&mut self, report: &Report, group: &Group) -> Option<String> {
        let roofline = Roofline::new(report, group);
        let place = roofline.place()?;
        self.theoretical |= place.roof.measured.is_none();
        let (intensity, counts) = (text::short(place.intensity.0), place.intensity.1);
        let measured = if place.roof.measured.is_some() { "measured " } else { "" };
        let words = format!("{intensity} {counts}/B, {:.0}% of {measured}{} roof", place.percent, place.roof.name);
        Some(text::plain(&words).into_owned())
    }

    pub fn lines(mut self, width: usize) -> Vec<String> {
        self.notes.sort_by(|a, ours, b, theirs| b.0.cmp(a.0).then(theirs.len().cmp(&ours.len())));
        let mut lines: Vec<_> = (self.notes.iter().take(REASONS))
            .map(|((mark, note), names)| {
                let mut who = names.iter().take(3).cloned().collect::<Vec<_>>().join(", ");
                if names.len() > 3 {
                    who += &format!(" and {} more", names.len() - 3);
                }
                text::paragraph(&format!("{mark} "), &format!("{who}: {note}"), width)
            })
            .collect();
        if self.notes.len() > REASONS {
            lines.push("  The other reasons are in --format csv.".to_owned());
        }
        if self.provisional {
            let words = format!("Provisional: it rests on under {PROVISIONAL} samples. ± is a 95% interval.");
            lines.push(text::paragraph("? ", &words, width));
        }
        if self.theoretical {
            lines.push(text::paragraph("", "Roofs are theoretical unless called measured.", width));
        }
        lines
    }
}
