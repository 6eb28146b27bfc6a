//! What the reports for people share: the heading, the marks on doubtful values, and their key.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::{detail, summary};
use crate::{By, Group, OVERVIEW, Report, Row, Status, row::PROVISIONAL, text};

/// The groups in a table, unless `--top` says otherwise.
const GROUPS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct TableStyle {
    /// In columns.
    pub width: usize,
    /// Whether to give every statistic of each metric.
    pub statistics: bool,
}

pub fn table(report: &Report, style: TableStyle, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}\n", heading(report, style.width))?;
    if report.groups.is_empty() {
        return writeln!(out, "There are no launches to report on.");
    }
    let options = report.options;
    let all = options.top.is_some() || options.by == By::Dispatch;
    let groups = &report.shown()[..if all { report.shown().len() } else { report.groups.len().min(GROUPS) }];
    let mut key = Key::default();
    let is_overview = options.metrics == [OVERVIEW] && options.filter.kernel.is_none() && !style.statistics;
    let lines = if is_overview { summary::lines } else { detail::lines }(report, groups, style, &mut key);
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;

    let rest = &report.groups[groups.len()..];
    if !rest.is_empty() {
        let launches = text::count(rest.iter().map(|group| group.launches).sum(), "launch", "launches");
        let share = time_share(report, rest).map(|share| format!(", {share} of the time")).unwrap_or_default();
        writeln!(out, "\n{} more: {launches}{share}. --top shows them.", rest.len())?;
    }
    let mut notes = key.lines(style.width);
    if let Some(cost) = report.overhead.filter(|cost| cost.elapsed > 0) {
        let [gpu, host, elapsed] = [cost.gpu, cost.host, cost.elapsed].map(|time| text::duration(time as f64));
        let share = text::number(100.0 * (cost.gpu + cost.host) as f64 / cost.elapsed as f64);
        notes.push(format!("Sampling cost {share}% of {elapsed}: {gpu} on the GPU, {host} on the host."));
    }
    if !notes.is_empty() {
        writeln!(out, "\n{}", notes.join("\n"))?;
    }
    Ok(())
}

/// The devices' figures, and what the first process recorded of its system.
pub fn system(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = Vec::new();
    let mut row =
        |name: &str, value: &str| rows.push(vec![text::plain(name).into_owned(), text::plain(value).into_owned()]);
    for device in report.devices() {
        row("GPU", &format!("{} ({})", device.name, device.arch));
        report.figures(device).into_iter().for_each(|(name, value)| row(&format!("  {name}"), &text::number(value)));
    }
    if let Some(process) = report.processes.first() {
        row("Recorded by", &process.tool);
        row("  host", &process.host);
        row("  command", &process.command.join(" "));
        process.properties.iter().for_each(|(name, value)| row(&format!("  {name}"), value));
    }
    writeln!(out, "{}\n", text::columns(rows, 2, |_| false).join("\n"))
}

fn heading(report: &Report, width: usize) -> String {
    let devices: IndexSet<_> =
        report.devices().iter().map(|device| format!("{}, {}", device.name, device.arch)).collect();
    let devices = text::plain(&Vec::from_iter(devices).join(" and ")).into_owned();
    let mut totals = text::count(report.groups.iter().map(|group| group.launches).sum(), "launch", "launches");
    if let Some(time) = total_time(&report.groups) {
        totals += &format!(", {} in kernels", text::duration(time));
    }
    if report.processes.len() > 1 {
        totals += &format!(", {} processes", report.processes.len());
    }
    let command = report.processes.first().map(|process| process.command.join(" ")).unwrap_or_default();
    let command = text::shorten(&command, width.saturating_sub(totals.chars().count() + 2).max(8));
    format!("{}\n{}", text::paragraph("", &devices, width), format!("{command}  {totals}").trim_start())
}

fn total_time(groups: &[Group]) -> Option<f64> {
    groups.iter().filter_map(|group| group.time).reduce(|a, b| a + b).filter(|&time| time > 0.0)
}

pub(super) fn time_share(report: &Report, groups: &[Group]) -> Option<String> {
    Some(format!("{:.0}%", 100.0 * total_time(groups)? / total_time(&report.groups)?))
}

/// A group's kernel, and whatever else tells it from the other groups, in `width` columns.
pub(super) fn title(report: &Report, group: &Group, width: usize) -> String {
    let options = report.options;
    let twin = |other: &Group| other.kernel == group.kernel && other.code != group.code;
    let sides = |sides: [u64; 3]| {
        let used = sides.iter().rposition(|&side| side != 1).unwrap_or(0);
        sides[..=used].iter().map(u64::to_string).collect::<Vec<_>>().join("x")
    };
    let shape = group.size.filter(|_| options.by == By::Shape).map(|size| {
        let lds = if size.lds > 0 { format!(", LDS {}", size.lds) } else { String::new() };
        format!("{} / {}{lds}", sides(size.grid), sides(size.workgroup.map(u64::from)))
    });
    let process = group.rank.map(|rank| format!("rank {rank}")).or(group.pid.map(|pid| format!("pid {pid}")));
    let parts = [
        group.dispatch.map(|id| format!("dispatch {id}")),
        group
            .code
            .filter(|_| options.by != By::Dispatch && report.groups.iter().any(twin))
            .map(|code| format!("code {:06x}", code >> 40)),
        shape,
        group.gpu.filter(|_| options.per_gpu || report.devices().len() > 1).map(|gpu| format!("GPU {gpu}")),
        process.filter(|_| options.per_rank),
    ];
    let parts: String = parts.into_iter().flatten().map(|part| format!("  [{part}]")).collect();
    text::shorten(group.kernel.as_deref().unwrap_or("all kernels"), width.saturating_sub(parts.len()).max(12)) + &parts
}

/// The marks that were used, and what each stands for.
#[derive(Default)]
pub(super) struct Key {
    notes: IndexMap<(&'static str, String), IndexSet<String>>,
    provisional: bool,
}

impl Key {
    /// A row's value over `divisor`, marked where it is in doubt; or a dash.
    pub fn value(&mut self, row: &Row, name: &str, divisor: f64) -> String {
        let mark = match row.status {
            Status::Ok => "",
            Status::Estimate => "~",
            Status::Shared => "*",
            Status::TooFew | Status::Unsupported | Status::NoValue => "-",
        };
        if !mark.is_empty() {
            self.notes.entry((mark, row.note.clone())).or_default().insert(name.to_owned());
        }
        format!("{mark}{}", row.value.map(|value| text::number(value / divisor)).unwrap_or_default())
    }

    /// Half the width of a row's interval, as a share of its value.
    pub fn error(&mut self, row: &Row) -> String {
        let Some((interval, value)) = row.interval.zip(row.value).filter(|&(_, value)| value != 0.0) else {
            return String::new();
        };
        self.provisional |= row.is_provisional();
        let percent = (50.0 * (interval.high - interval.low) / value.abs()).min(999.0);
        let digits = usize::from(percent > 0.0 && percent < 0.95);
        format!("±{percent:.digits$}%{}", if row.is_provisional() { "?" } else { "" })
    }

    fn lines(mut self, width: usize) -> Vec<String> {
        const MOST: usize = 8;
        self.notes.sort_by(|a, ours, b, theirs| b.0.cmp(a.0).then(theirs.len().cmp(&ours.len())));
        let mut lines: Vec<_> = (self.notes.iter().take(MOST))
            .map(|((mark, note), names)| {
                let mut who = names.iter().take(3).cloned().collect::<Vec<_>>().join(", ");
                if names.len() > 3 {
                    who += &format!(" and {} more", names.len() - 3);
                }
                text::paragraph(&format!("{mark} "), &format!("{who}: {note}"), width)
            })
            .collect();
        if self.notes.len() > MOST {
            lines.push("  The other reasons are in --format csv.".to_owned());
        }
        if self.provisional {
            lines.push(format!("? This 95% interval is provisional: it rests on under {PROVISIONAL} samples."));
        }
        lines
    }
}
