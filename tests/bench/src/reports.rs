//! `sampler report -m all` on rocprof-compute workloads from an MI300X.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{
    measure::{self, Cost},
    paths,
    table::Table,
};

const DISPATCHES: u64 = 10_000;
const RUNS: usize = 5;

/// How many different rows a grown file cycles through.
const DISTINCT_ROWS: usize = 99;

pub fn run(table: &mut Table) -> Result<()> {
    let recorded = paths::shared("recordings/workloads/vcopy-mi300x")?;
    let (base, tenfold) = (grow(&recorded, DISPATCHES)?, grow(&recorded, 10 * DISPATCHES)?);
    let workloads = [(recorded.as_path(), 3), (base.path(), DISPATCHES), (tenfold.path(), 10 * DISPATCHES)];
    // They take turns, so that a change in the machine's load falls on all alike.
    let mut costs: [Vec<Cost>; 3] = Default::default();
    for _ in 0..RUNS {
        for (costs, (workload, dispatches)) in costs.iter_mut().zip(workloads) {
            costs.push(report(workload, dispatches)?);
        }
    }
    let [small, large, largest] = costs.map(|runs| Cost::median(&runs));

    let bytes: Result<u64> = fs::read_dir(&base)?.map(|file| Ok(file?.metadata()?.len())).sum();
    table.note("10,000 dispatches: input", bytes? as f64 / 1e6, "MB");
    table.at_most("10,000 dispatches: CPU time", large.cpu_seconds, 1.5, "s");
    table.at_most("10,000 dispatches: peak memory", large.megabytes, 150.0, "MB");
    table.at_most("Ten times the input: CPU time", largest.cpu_seconds / large.cpu_seconds, 10.0, "times");
    // The peak of one input differs by a percent or so between runs, with the layout of the address space.
    table.at_most("Ten times the input: peak memory", largest.megabytes / large.megabytes, 1.02, "times");
    table.at_most("3 dispatches: CPU time", small.cpu_seconds * 1e3, 100.0, "ms");
    table.note("3 dispatches: wall time", small.wall_seconds * 1e3, "ms");
    Ok(())
}

/// The cost of one report, which must have taken in every dispatch.
fn report(workload: &Path, dispatches: u64) -> Result<Cost> {
    let (cost, output) =
        measure::once(paths::sampler()?.arg("report").arg(workload).args(["-m", "all", "--format", "csv", "-q"]))?;
    let mut rows = csv::Reader::from_reader(output.as_bytes());
    let samples = rows.headers()?.iter().position(|heading| heading == "samples").context("no samples column")?;
    let all = dispatches.to_string();
    let complete = rows.records().flatten().filter(|row| row[samples] == all).count();
    ensure!(complete > 1000, "only {complete} metrics cover the {dispatches} dispatches of {}", workload.display());
    Ok(cost)
}

/// A temporary copy of a workload in which its dispatches come round again and again.
fn grow(recorded: &Path, dispatches: u64) -> Result<TempDir> {
    let folder = TempDir::new()?;
    for file in fs::read_dir(recorded)? {
        let (from, to) = file.map(|file| (file.path(), folder.path().join(file.file_name())))?;
        if from.ends_with("sysinfo.csv") {
            fs::copy(from, to)?;
        } else {
            grow_file(&from, &to, dispatches)?;
        }
    }
    Ok(folder)
}

fn grow_file(from: &Path, to: &Path, dispatches: u64) -> Result<()> {
    let mut reader = csv::Reader::from_path(from)?;
    let header = line(reader.headers()?)?;
    ensure!(header.starts_with(b"Dispatch_ID,"), "{} doesn't begin with the dispatch id", from.display());
    let recorded: Vec<_> = reader.records().collect::<Result<_, _>>()?;

    // Counters, which pandas ends with `.0`, move by up to 5%: a metric that never changes is cheaper to summarize.
    let mut random = fastrand::Rng::with_seed(1);
    let mut vary = |cell: &str| match cell.strip_suffix(".0").map(str::parse::<f64>) {
        Some(Ok(count)) => format!("{:.1}", (count * (0.95 + 0.1 * random.f64())).round()),
        _ => cell.to_owned(),
    };
    let rows = recorded.iter().cycle().take(DISTINCT_ROWS).map(|row| line(row.iter().skip(1).map(&mut vary)));
    let rows: Vec<_> = rows.collect::<Result<_>>()?;

    let mut file = BufWriter::new(File::create(to)?);
    file.write_all(&header)?;
    for (id, row) in (0..dispatches).zip(rows.iter().cycle()) {
        write!(file, "{id},")?;
        file.write_all(row)?;
    }
    Ok(file.flush()?)
}

fn line(cells: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(writer.into_inner()?)
}
