//! The libdrm functions with which the runtime asks a GPU for its name and clock rate.

use crate::ptr::Ptr;
use crate::root::{self, MACHINE, Node};
use std::ffi::{CString, OsStr, c_char, c_int};
use std::fs::File;
use std::os::{fd::IntoRawFd, unix::ffi::OsStrExt};
use std::sync::OnceLock;
use vgpu_model::Machine;

/// What an `amdgpu_device_handle` points to. As in libdrm, there is one for each GPU.
struct Handle {
    gpu: usize,
    name: CString,
}

static HANDLES: [OnceLock<Handle>; Machine::MAX_GPUS] = [const { OnceLock::new() }; Machine::MAX_GPUS];

#[unsafe(export_name = "drmOpenRender")]
extern "C" fn drm_open_render(minor: c_int) -> c_int {
    let path = CString::new(format!("/dev/dri/renderD{minor}")).unwrap_or_default();
    let Some(path) = root::redirect(&path) else { return -libc::ENOENT };
    File::open(OsStr::from_bytes(path.as_bytes())).map_or(-libc::ENOENT, File::into_raw_fd)
}

#[unsafe(export_name = "drmClose")]
unsafe extern "C" fn drm_close(fd: c_int) -> c_int {
    // SAFETY: the caller owns the descriptor and gives it up.
    unsafe { libc::close(fd) }
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    fd: c_int,
    major: &mut u32,
    minor: &mut u32,
    handle: &mut *const Handle,
) -> c_int {
    let Some(Node::Render(gpu)) = root::node(fd) else { return -libc::EBADF };
    (*major, *minor) = (3, 57);
    *handle = HANDLES[gpu].get_or_init(|| Handle {
        gpu,
        name: CString::new(MACHINE.gpus[gpu].figures().marketing_name).unwrap_or_default(),
    });
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_: *const Handle) -> c_int {
    0
}

/// The runtime closes what this returns when it shuts down, so it gets a descriptor of its own.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(handle: &Handle) -> c_int {
    drm_open_render((Machine::FIRST_RENDER_MINOR + handle.gpu) as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(handle: &Handle) -> *const c_char {
    handle.name.as_ptr()
}

/// The start of `struct amdgpu_gpu_info`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct GpuInfo {
    asic_id: u32,
    revisions: [u32; 2],
    family: u32,
    flags: u64,
    engine_khz: u64,
    memory_khz: u64,
    graphics: [u32; 8],
    counter_khz: u32,
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(handle: &Handle, info: *mut GpuInfo) -> c_int {
    const FAMILY_AI: u32 = 141;
    const FAMILY_GC_11: u32 = 145;
    let figures = MACHINE.gpus[handle.gpu].figures();
    Ptr(info as u64).write(GpuInfo {
        asic_id: figures.pci_device,
        family: if figures.arch.is_rdna() { FAMILY_GC_11 } else { FAMILY_AI },
        engine_khz: u64::from(figures.clock_mhz) * 1000,
        memory_khz: u64::from(figures.memory_clock_mhz) * 1000,
        counter_khz: (1_000_000 / MACHINE.tick_ns()) as u32,
        ..GpuInfo::default()
    });
    0
}
