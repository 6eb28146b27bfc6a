//! The part of sampling that knows no ROCm type.
#![forbid(unsafe_code)]

pub mod control;
pub mod job;
mod lock;
pub mod settings;
