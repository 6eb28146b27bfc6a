//! What the launcher, the driver and the aqlprofile stand-in agree on.

#![forbid(unsafe_code)]

mod arch;
mod block;
pub mod closed_form;
mod device;
mod machine;
pub mod pm4;

pub use arch::Arch;
pub use block::{Block, Counter, Registers, Scope};
pub use closed_form::Launch;
pub use device::{Device, Figures, Unit};
pub use machine::{Amount, Machine, PowerLevel, Profile, Values, share};
