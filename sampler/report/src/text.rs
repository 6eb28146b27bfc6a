//! Numbers and other people's text, made fit to read.

use std::borrow::Cow;

use comfy_table::{CellAlignment, Table, presets};

/// `text` with every character that could steer a terminal, or reorder a line, spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// [`plain`] text of at most `width` columns, without its middle if need be.
pub fn shorten(text: &str, width: usize) -> String {
    let text = plain(text);
    if textwrap::core::display_width(&text) <= width {
        return text.into_owned();
    }
    let fitting = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        let mut fits = |c: char| {
            let left = room.checked_sub(textwrap::core::display_width(c.encode_utf8(&mut [0; 4])));
            room = left.unwrap_or(0);
            left.is_some()
        };
        chars.take_while(|&c| fits(c)).collect()
    };
    let head = fitting(&mut text.chars(), width - width / 3 - 1);
    let tail = fitting(&mut text.chars().rev(), width / 3);
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// [`plain`] text broken into lines, of which the first starts with `prefix` and the rest line up.
pub fn paragraph(prefix: &str, text: &str, width: usize) -> String {
    let indent = " ".repeat(textwrap::core::display_width(prefix));
    let options = textwrap::Options::new(width).initial_indent(prefix).subsequent_indent(&indent).break_words(false);
    textwrap::fill(&plain(text.trim_end()), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

/// The lines of a table without rules. The columns that `numeric` picks are set to the right.
pub fn columns(rows: impl IntoIterator<Item = Vec<String>>, gap: u16, numeric: impl Fn(usize) -> bool) -> Vec<String> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { gap }, 0));
        column.set_cell_alignment(if numeric(index) { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", whole(number as f64), if number == 1 { one } else { many })
}

fn whole(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if value < 0.0 { "-" } else { "" }, groups.join(","))
}

/// Three significant digits, or all of those before the point.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        ..0.001 | 1e13.. => format!("{value:.1e}"),
        size if size >= 99.95 || value.fract() == 0.0 => whole(value),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        _ => format!("{value:.3}"),
    }
}

/// The divisor and the unit in which a quantity of this size is easiest to read.
pub fn scale(unit: &str, size: f64) -> (f64, &str) {
    const LADDERS: [&[&str]; 4] =
        [&["ns", "µs", "ms", "s"], &["GB/s", "TB/s"], &["GFLOP/s", "TFLOP/s"], &["GOP/s", "TOP/s"]];
    let Some(ladder) = LADDERS.iter().find(|ladder| ladder[0] == unit) else { return (1.0, unit) };
    let step = ((size.max(1.0).log10() / 3.0) as usize).min(ladder.len() - 1);
    (1000f64.powi(step as i32), ladder[step])
}

pub fn duration(nanoseconds: f64) -> String {
    let (divisor, unit) = scale("ns", nanoseconds);
    format!("{} {unit}", number(nanoseconds / divisor))
}
