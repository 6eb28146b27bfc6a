//! The forms of a report.

mod data;
mod detail;
mod summary;
mod table;

pub use data::{ValueError, csv, json, value};
pub use table::{TableStyle, system, table};
