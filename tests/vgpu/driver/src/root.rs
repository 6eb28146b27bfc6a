//! The folder in which the launcher laid out the machine: its description, `/dev` and `/sys`.

use std::ffi::{CStr, CString, c_int};
use std::mem::MaybeUninit;
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use vgpu_model::Machine;

/// Real paths, and what stands for them in the folder.
const REDIRECTED: [(&str, &str); 7] = [
    ("/dev/kfd", "/dev/kfd"),
    ("/dev/dri", "/dev/dri"),
    ("/sys/devices/virtual/kfd/kfd", "/kfd"),
    ("/sys/class/kfd/kfd", "/kfd"),
    ("/sys/class/drm", "/drm"),
    ("/sys/module/amdgpu", "/module"),
    ("/proc/modules", "/modules"),
];

static ROOT: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os(Machine::ROOT_VARIABLE).map(PathBuf::from));

pub static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
    let path = root().join(Machine::FILE);
    let text = std::fs::read(&path).unwrap_or_else(|error| fail!("{}: {error}", path.display()));
    serde_json::from_slice(&text).unwrap_or_else(|error| fail!("{}: {error}", path.display()))
});

/// A device node. Each is an empty file in the folder, recognised by its inode.
#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    Kfd,
    Render(usize),
}

static NODES: LazyLock<Vec<((u64, u64), Node)>> = LazyLock::new(|| {
    let Some(root) = ROOT.as_ref() else { return Vec::new() };
    let renders = (0..Machine::MAX_GPUS)
        .map(|gpu| (format!("dev/dri/renderD{}", Machine::FIRST_RENDER_MINOR + gpu), Node::Render(gpu)));
    let nodes = renders.chain([("dev/kfd".to_owned(), Node::Kfd)]);
    let identify = |(path, node)| root.join(path).metadata().ok().map(|file| ((file.dev(), file.ino()), node));
    nodes.filter_map(identify).collect()
});

fn root() -> &'static Path {
    ROOT.as_deref().unwrap_or_else(|| fail!("{} is not set: use the vgpu command", Machine::ROOT_VARIABLE))
}

/// The path to use in place of `path`, if it belongs to the driver. Other paths cost no allocation.
pub fn redirect(path: &CStr) -> Option<CString> {
    let (rest, inside) = REDIRECTED.iter().find_map(|(real, inside)| {
        let rest = path.to_bytes().strip_prefix(real.as_bytes())?;
        matches!(rest.first(), None | Some(b'/')).then_some((rest, inside))
    })?;
    CString::new([ROOT.as_ref()?.as_os_str().as_bytes(), inside.as_bytes(), rest].concat()).ok()
}

pub fn node(fd: c_int) -> Option<Node> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: fstat accepts any descriptor, and fills the buffer when it returns 0.
    let status = unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    let found = NODES.iter().find(|(inode, _)| *inode == (status.st_dev, status.st_ino));
    found.map(|&(_, node)| node)
}
