//! Where the command under test and its inputs are.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

/// The command, which `scripts/bench` builds beside this program.
pub fn sampler() -> Result<Command> {
    Ok(Command::new(env::current_exe()?.with_file_name("sampler")))
}

/// Something in the folder of recordings and facts beside the checkout.
pub fn shared(path: &str) -> Result<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path);
    path.canonicalize().with_context(|| format!("this section needs {}", path.display()))
}
