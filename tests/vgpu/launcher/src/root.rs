//! Writes the folder from which the driver learns about the machine.

use crate::topology;
use anyhow::{Context, Result};
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use vgpu_model::Machine;

/// The subfolder that has the aqlprofile stand-in under the real library's soname.
pub const LIBRARIES: &str = "lib";

/// Returns the machine's folder under `parent`.
///
/// The launcher becomes the command, so it can't clean up afterwards. Instead a folder is named
/// after its content, and every run on the same machine shares it.
pub fn lay_out(parent: &Path, machine: &Machine, stand_in: &Path) -> Result<PathBuf> {
    let mut files = topology::files(machine);
    files.push((Machine::FILE.into(), serde_json::to_string(machine)?));
    let mut hasher = DefaultHasher::new();
    (&files, stand_in).hash(&mut hasher);
    let root = parent.join(format!("{:016x}", hasher.finish()));
    if !root.exists() {
        write(parent, &root, &files, stand_in).with_context(|| format!("can't write {}", root.display()))?;
    }
    Ok(root)
}

fn write(parent: &Path, root: &Path, files: &[(String, String)], stand_in: &Path) -> std::io::Result<()> {
    fs::create_dir_all(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    fs::set_permissions(&draft, Permissions::from_mode(0o755))?;
    for (name, content) in files {
        let path = draft.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(draft.path()))?;
        fs::write(&path, content)?;
        // The command may go on as another user, and the runtime opens its nodes for writing.
        if name.starts_with("dev/") {
            fs::set_permissions(&path, Permissions::from_mode(0o666))?;
        }
    }
    let libraries = draft.path().join(LIBRARIES);
    fs::create_dir(&libraries)?;
    symlink(stand_in, libraries.join("libhsa-amd-aqlprofile64.so.1"))?;
    match fs::rename(&draft, root) {
        // Another launcher was quicker.
        Err(_) if root.exists() => Ok(()),
        outcome => outcome,
    }
}
