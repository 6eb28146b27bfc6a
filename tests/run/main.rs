//! `sampler run` on the simulated GPU, through AMD's real runtimes.

#[path = "../common/mod.rs"]
mod common;

mod exactness;
mod loading;
mod refusals;
mod replays;
mod windows;
