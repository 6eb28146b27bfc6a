//! `sampler report`, and the report at the end of `sampler run`.

use std::{
    fs::{self, OpenOptions},
    io::{self, BufWriter, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use sampler_collector::settings::{DEFAULT_METRICS, terms};
use sampler_report::{
    By, Options, RECORDED, Report, Status,
    output::{self, TableStyle, ValueError},
};

use crate::{
    args::{self, Selection},
    browse, input, tell,
    view::{Format, Per, View},
    width,
};

/// The status for a value that is wanted and missing.
const NO_VALUE: u8 = 3;

pub fn report(arguments: &args::Report) -> Result<ExitCode> {
    let args::Report { paths, device, selection, since, until, view } = arguments;
    ensure!(since.zip(*until).is_none_or(|(since, until)| since <= until), "--since is later than --until");
    let sources = input::find(paths)?;
    let process = input::first_process(&sources).unwrap_or_default();
    let definitions = crate::definitions(&process.definitions, &selection.defs)?;
    let device = device.as_deref().map(|name| browse::device(&definitions, name)).transpose()?;
    check_output(view)?;
    let options = Options { since: *since, until: *until, ..options(selection, view, process.metrics) };
    let report = input::read(&sources, &definitions, &options, device.as_ref(), view.quiet)?;
    // Only now is it known which values another tool recorded under names of its own.
    for term in options.metrics.iter().chain(&options.sort).filter(|term| *term != RECORDED && !report.has_column(term))
    {
        definitions.check_term(term)?;
    }
    report.warnings.iter().for_each(|warning| tell(warning));
    let code = write(&report, view, &mut io::stdout().lock(), width(io::stdout()))?;
    let unrecorded = |group| report.rows(group).filter(|row| row.status == Status::NoValue).count() > 3;
    if !view.quiet
        && selection.metrics.is_empty()
        && view.format == Format::Table
        && report.groups.first().is_some_and(unrecorded)
    {
        tell("`-m recorded` shows the counters that these data have");
    }
    Ok(code)
}

/// With no `-m`, a report shows the metrics that were `sampled`.
pub fn options(selection: &Selection, view: &View, sampled: Vec<String>) -> Options {
    let choices = [terms(&selection.metrics), sampled, vec![DEFAULT_METRICS.to_owned()]];
    Options {
        metrics: choices.into_iter().find(|terms| !terms.is_empty()).unwrap_or_default(),
        filter: selection.filter(),
        since: None,
        until: None,
        by: [By::All, By::Kernel, By::Shape, By::Dispatch][view.by as usize],
        per_gpu: view.per.contains(&Per::Gpu),
        per_rank: view.per.contains(&Per::Rank),
        normalization: view.normalize,
        sort: view.sort.clone(),
        top: view.top.map(|top| top as usize),
    }
}

/// Refuses an output file that can't be written, and leaves one that can as it is.
pub fn check_output(view: &View) -> Result<()> {
    let Some(path) = output_file(view) else { return Ok(()) };
    let checked = match path.metadata() {
        Ok(metadata) if metadata.is_file() || metadata.is_dir() => OpenOptions::new().write(true).open(path).map(drop),
        Ok(_) => Ok(()),
        Err(_) => tempfile::tempfile_in(path.with_file_name(".")).map(drop),
    };
    checked.with_context(|| format!("can't write {}", path.display()))
}

pub fn output_file(view: &View) -> Option<&Path> {
    view.output.as_deref().filter(|path| *path != Path::new("-"))
}

/// Writes the report to the file that `view` names, or else to `stream`, which is `columns` wide.
pub fn write(report: &Report, view: &View, stream: &mut dyn Write, columns: usize) -> Result<ExitCode> {
    let value = match (view.format == Format::Value).then(|| output::value(report)).transpose() {
        Err(ValueError::Missing(why)) => {
            tell(&why);
            return Ok(NO_VALUE.into());
        }
        other => other?,
    };
    let write_to = |out: &mut dyn Write, columns| {
        let mut out = BufWriter::new(out);
        match (view.format, &value) {
            (_, Some((value, _))) => writeln!(out, "{value}")?,
            (Format::Csv, _) => output::csv(report, &mut out)?,
            (Format::Json, _) => output::json(report, &mut out)?,
            _ => table(report, view, &mut out, columns)?,
        }
        out.flush()
    };
    match output_file(view) {
        Some(path) => fs::File::create(path)
            .and_then(|mut file| write_to(&mut file, 80))
            .with_context(|| format!("can't write {}", path.display()))?,
        None => write_to(stream, columns)?,
    }
    if let Some((_, row)) = value.filter(|_| !view.quiet) {
        let simulated = report.devices().iter().any(|device| device.is_simulated()).then_some("the GPU is simulated");
        simulated.into_iter().chain(Some(row.note.as_str()).filter(|note| !note.is_empty())).for_each(tell);
    }
    Ok(strictness(report, view))
}

pub fn table(report: &Report, view: &View, out: &mut dyn Write, width: usize) -> io::Result<()> {
    if view.system {
        output::system(report, out)?;
    }
    output::table(report, TableStyle { width, statistics: view.stats }, out)
}

pub fn strictness(report: &Report, view: &View) -> ExitCode {
    view.strict.then(|| report.first_missing()).flatten().map_or(ExitCode::SUCCESS, |why| {
        tell(&why);
        NO_VALUE.into()
    })
}

/// The status of a run that left nothing to report on.
pub fn nothing(view: &View) -> ExitCode {
    if view.strict || view.format == Format::Value { NO_VALUE.into() } else { ExitCode::SUCCESS }
}
