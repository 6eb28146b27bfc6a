//! Reads a rocprof-compute workload folder as one profile for each recorded dispatch.

use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use vgpu_model::{Amount, Block, Counter, Device, Profile, share};

/// Cells by the name of their column.
type Row = BTreeMap<String, String>;

/// What a row says about one counter.
#[derive(Default)]
struct Recorded {
    total: Option<u64>,
    channels: BTreeMap<usize, u64>,
}

pub fn read(folder: &Path, events: &Path, device: Device) -> Result<Vec<Profile>> {
    let arch = device.arch().name();
    let system = table(&folder.join("sysinfo.csv"))?;
    let recorded_on = cell(system.first().context("sysinfo.csv is empty")?, "gpu_arch")?;
    ensure!(recorded_on == arch, "{} was recorded on {recorded_on}, and {device} is {arch}", folder.display());

    let counters = counters(events, arch).with_context(|| events.display().to_string())?;
    let mut rows = widen(table(&folder.join("pmc_perf.csv"))?)?;
    ensure!(!rows.is_empty(), "{} has no dispatches", folder.display());
    for name in counters.keys().filter(|name| name.contains("LEVEL")) {
        add_accumulation(&mut rows, folder, name)?;
    }
    let profiles = rows.iter().map(|row| profile(row, &counters, device));
    profiles.collect::<Result<_>>().with_context(|| folder.display().to_string())
}

fn table(file: &Path) -> Result<Vec<Row>> {
    let rows = csv::Reader::from_path(file).and_then(|mut reader| reader.deserialize().collect());
    rows.with_context(|| file.display().to_string())
}

fn cell<'a>(row: &'a Row, column: &str) -> Result<&'a str> {
    row.get(column).map(String::as_str).with_context(|| format!("the column {column} is missing"))
}

/// Recordings write some whole numbers as floats.
fn number(text: &str) -> Result<u64> {
    let float = || text.parse::<f64>().ok().filter(|value| *value >= 0.0).map(|value| value.round() as u64);
    text.parse().ok().or_else(float).with_context(|| format!("{text:?} is not a count"))
}

/// The counters of one architecture by name, leaving out blocks that aren't simulated.
fn counters(events: &Path, arch: &str) -> Result<HashMap<String, Counter>> {
    let mut counters = HashMap::new();
    for row in table(events)? {
        if cell(&row, "arch")? == arch
            && let Ok(block) = cell(&row, "block")?.parse()
        {
            counters.insert(cell(&row, "name")?.to_owned(), Counter::new(block, cell(&row, "event")?.parse()?));
        }
    }
    ensure!(!counters.is_empty(), "it has no counters for {arch}");
    Ok(counters)
}

/// Turns the long format, with a row for each counter, into one with a row for each dispatch.
fn widen(rows: Vec<Row>) -> Result<Vec<Row>> {
    if !rows.first().is_some_and(|row| row.contains_key("Counter_Name")) {
        return Ok(rows);
    }
    let mut dispatches = BTreeMap::new();
    for row in rows {
        let (name, value) = (cell(&row, "Counter_Name")?.to_owned(), cell(&row, "Counter_Value")?.to_owned());
        dispatches.entry(number(cell(&row, "Dispatch_ID")?)?).or_insert(row).entry(name).or_insert(value);
    }
    Ok(dispatches.into_values().collect())
}

/// Each level has a file of its own, as all accumulations share one column name.
fn add_accumulation(rows: &mut [Row], folder: &Path, level: &str) -> Result<()> {
    let file = folder.join(format!("{level}.csv"));
    if file.exists() {
        for (row, mut own) in rows.iter_mut().zip(table(&file)?) {
            let column = format!("{level}_ACCUM");
            let value = own.remove("SQ_ACCUM_PREV_HIRES").or_else(|| own.remove(&column));
            row.extend(value.map(|value| (column, value)));
        }
    }
    Ok(())
}

fn profile(row: &Row, counters: &HashMap<String, Counter>, device: Device) -> Result<Profile> {
    let mut recorded: BTreeMap<Counter, Recorded> = BTreeMap::new();
    for (column, text) in row.iter().filter(|(_, text)| !text.is_empty()) {
        let level = column.strip_suffix("_ACCUM").and_then(|name| counters.get(name));
        let channel = column.strip_suffix(']').and_then(|rest| rest.split_once('['));
        if let Some(&counter) = counters.get(column.strip_suffix("_sum").unwrap_or(column)) {
            recorded.entry(counter).or_default().total = Some(number(text)?);
        } else if let Some(level) = level {
            recorded.entry(Counter::accumulated(level.event)).or_default().total = Some(number(text)?);
        } else if let Some((name, index)) = channel
            && let Some(&counter) = counters.get(name)
        {
            recorded.entry(counter).or_default().channels.insert(index.parse()?, number(text)?);
        }
    }
    let (start, end) = (number(cell(row, "Start_Timestamp")?)?, number(cell(row, "End_Timestamp")?)?);
    Ok(Profile {
        nanoseconds: end.checked_sub(start).context("a dispatch ends before it starts")?,
        counts: recorded.into_iter().map(|(counter, one)| (counter, one.amount(device, counter.block))).collect(),
        ..Profile::default()
    })
}

impl Recorded {
    /// A total and its channels come from different runs of the app, and may disagree. Then the
    /// total holds, and the channels give the proportions.
    fn amount(self, device: Device, block: Block) -> Amount {
        let in_channels: u64 = self.channels.values().sum();
        let total = self.total.unwrap_or(in_channels);
        let (xccs, per_xcc) = (device.figures().xccs as usize, device.arch().l2_channels_per_xcc() as usize);
        let width = self.channels.last_key_value().map_or(0, |(last, _)| last + 1);
        if block != Block::Tcc || in_channels == 0 || width != per_xcc && width != xccs * per_xcc {
            return Amount::Total(total);
        }

        // Scaling the running sum, rather than each value, leaves no remainder.
        let (mut seen, mut given) = (0, 0);
        let scale = |channel| {
            seen += u128::from(self.channels.get(&channel).copied().unwrap_or(0));
            let due = (seen * u128::from(total) / u128::from(in_channels)) as u64;
            due - std::mem::replace(&mut given, due)
        };
        let columns: Vec<u64> = (0..width).map(scale).collect();
        // A column is either one channel of one XCC, or one channel summed over all of them.
        let sharers = xccs * per_xcc / width;
        Amount::PerUnit((0..xccs * per_xcc).map(|unit| share(columns[unit % width], unit / width, sharers)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(total: Option<u64>, channels: impl Iterator<Item = u64>) -> Vec<u64> {
        match (Recorded { total, channels: channels.enumerate().collect() }).amount(Device::Mi300x, Block::Tcc) {
            Amount::PerUnit(values) => values,
            Amount::Total(_) => panic!("the channels were dropped"),
        }
    }

    #[test]
    fn a_column_for_each_xcc_and_channel_is_kept_as_it_is() {
        assert_eq!(spread(None, 0..128), Vec::from_iter(0..128));
    }

    #[test]
    fn a_column_summed_over_xccs_is_shared_among_them() {
        let values = spread(None, 100..116);
        assert_eq!(values.iter().skip(3).step_by(16).sum::<u64>(), 103);
    }

    #[test]
    fn the_total_holds_when_the_channels_disagree() {
        assert_eq!(spread(Some(1_000_003), 100..116).iter().sum::<u64>(), 1_000_003);
    }
}
