//! The overview: a line for each kernel, and a column for each metric that has a label.

use std::slice;

use indexmap::IndexMap;

use super::table::{Key, TableStyle, time_share, title};
use crate::{Group, Report, Row, text};

/// With less room than this beside its figures, a kernel's name gets a line to itself.
const NAME: usize = 24;

struct Column<'a> {
    label: &'a str,
    divisor: f64,
    unit: &'a str,
    peak: Option<f64>,
}

pub(super) fn lines(report: &Report, groups: &[Group], style: TableStyle, key: &mut Key) -> Vec<String> {
    let rows: Vec<Vec<Row>> = groups.iter().map(|group| report.rows(group).collect()).collect();
    let columns = columns(report, &rows);
    let mut cells = header(&columns);
    let header_lines = cells.len();
    for (group, rows) in groups.iter().zip(&rows) {
        let mut line = vec![time_share(report, slice::from_ref(group)).unwrap_or_default(), group.launches.to_string()];
        for (&name, column) in &columns {
            let row = rows.iter().find(|row| row.metric.request.name == name);
            let mut cell = row.map(|row| key.value(row, name, column.divisor)).unwrap_or_default();
            if let Some(row) = row.filter(|row| row.metric.unit == "ns" && row.interval.is_some()) {
                cell = format!("{cell} {}", key.error(row));
            }
            line.push(cell);
        }
        cells.push(line);
    }
    if report.devices().len() == 1 && columns.values().any(|column| column.peak.is_some()) {
        let peaks = columns.values().map(|column| column.peak.map(|peak| text::number(peak / column.divisor)));
        cells
            .push(["peak".to_owned(), String::new()].into_iter().chain(peaks.map(Option::unwrap_or_default)).collect());
    }

    let digits = groups.len().to_string().len();
    let widest = |lines: &[String]| lines.iter().map(|line| line.chars().count()).max().unwrap_or(0) + digits + 1;
    let mut figures = text::columns(cells.clone(), 2, |_| true);
    if widest(&figures) > style.width {
        figures = text::columns(cells, 1, |_| true);
    }
    let room = style.width.saturating_sub(widest(&figures) + 2);
    let beside = room >= NAME;
    let titles: Vec<_> =
        groups.iter().map(|group| title(report, group, if beside { room } else { style.width - digits - 1 })).collect();
    let names = if beside { titles.iter().map(|title| title.chars().count()).max().unwrap_or(0) + 2 } else { 0 };
    let mut lines = Vec::new();
    for (at, figures) in figures.into_iter().enumerate() {
        match at.checked_sub(header_lines).and_then(|place| Some((place + 1, titles.get(place)?))) {
            Some((place, title)) if beside => lines.push(format!("{place:>digits$} {title:names$}{figures}")),
            Some((place, title)) => {
                lines.extend([format!("{place:>digits$} {title}"), format!("{:digits$} {figures}", "")])
            }
            None => lines.push(format!("{:1$}{figures}", "", digits + 1 + names)),
        }
    }
    lines
}

fn columns<'a>(report: &'a Report, rows: &[Vec<Row<'a>>]) -> IndexMap<&'a str, Column<'a>> {
    let mut by_name: IndexMap<&str, Vec<&Row>> = IndexMap::new();
    for row in rows.iter().flatten().filter(|row| row.is_wanted()) {
        by_name.entry(&row.metric.request.name).or_default().push(row);
    }
    (by_name.into_iter())
        .filter_map(|(name, rows)| {
            let label = report.definitions.merged().metrics.get(name)?.label.as_deref()?;
            let metric = rows[0].metric;
            let largest = rows.iter().filter_map(|row| row.value).chain(metric.peak).fold(0.0, f64::max);
            let (divisor, unit) = text::scale(&metric.unit, largest);
            Some((name, Column { label, divisor, unit, peak: metric.peak.filter(|_| unit != "%") }))
        })
        .collect()
}

/// Two lines for the words of each label, and one for its unit.
fn header(columns: &IndexMap<&str, Column>) -> Vec<Vec<String>> {
    let fixed = [["", "time", ""], ["", "n", ""]];
    let labelled = columns.values().map(|column| {
        let (first, second) = column.label.split_once(' ').unwrap_or(("", column.label));
        [first, second, column.unit]
    });
    let words: Vec<_> = fixed.into_iter().chain(labelled).collect();
    (0..3).map(|line| words.iter().map(|words| text::plain(words[line]).into_owned()).collect()).collect()
}
