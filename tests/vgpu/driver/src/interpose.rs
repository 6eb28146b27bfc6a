//! The libc functions through which the runtime reaches the driver.
//!
//! `open` and `ioctl` are variadic. On Linux's 64-bit ABIs an integer is passed the same way
//! whether it is named or not, so they are defined with their longest argument list.

use crate::kfd::Driver;
use crate::ptr::Ptr;
use crate::root::{self, Node};
use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The definition that this library's own hides.
fn next(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    if cache.load(Relaxed).is_null() {
        // SAFETY: the one caller ends `name` with a NUL.
        cache.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) }, Relaxed);
    }
    let function = cache.load(Relaxed);
    if function.is_null() {
        fail!("libc has no {}", name.trim_end_matches('\0'));
    }
    function
}

/// Defines functions that call libc's, with the path redirected.
macro_rules! redirect {
    ($($($name:ident)|+ : $signature:tt -> $result:ty;)*) => {
        $($(redirect!(@one $name $signature $result);)+)*
    };
    (@one $name:ident ($([$first:ident])? path $(, $rest:ident: $type:ty)*) $result:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($first: c_int,)? path: *const c_char $(, $rest: $type)*) -> $result {
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            type Real = unsafe extern "C" fn($($first: c_int,)? *const c_char $(, $type)*) -> $result;
            let real = next(&NEXT, concat!(stringify!($name), "\0"));
            // SAFETY: `real` is libc's function of this name and so of this signature, and the
            // caller keeps that function's contract, under which a path is null or a C string.
            unsafe {
                let inside = if path.is_null() { None } else { root::redirect(CStr::from_ptr(path)) };
                let path = inside.as_deref().map_or(path, CStr::as_ptr);
                std::mem::transmute::<*mut c_void, Real>(real)($($first,)? path $(, $rest)*)
            }
        }
    };
}

redirect! {
    open | open64: (path, flags: c_int, mode: c_uint) -> c_int;
    __open_2 | __open64_2 | access | eaccess | euidaccess: (path, flags: c_int) -> c_int;
    openat | openat64: ([folder] path, flags: c_int, mode: c_uint) -> c_int;
    fopen | fopen64: (path, mode: *const c_char) -> *mut c_void;
    opendir: (path) -> *mut c_void;
    stat | stat64 | lstat | lstat64: (path, status: *mut c_void) -> c_int;
    fstatat | fstatat64: ([folder] path, status: *mut c_void, flags: c_int) -> c_int;
    faccessat: ([folder] path, mode: c_int, flags: c_int) -> c_int;
    statx: ([folder] path, flags: c_int, mask: c_uint, status: *mut c_void) -> c_int;
}

/// Defines the `stat` of libraries built for glibc before 2.33, as conda-forge's are. A newer glibc
/// hides these from `dlsym`, so they go straight to the kernel.
macro_rules! old_stat {
    ($($name:ident: $flags:expr),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(_layout: c_int, path: *const c_char, status: *mut c_void) -> c_int {
            // SAFETY: the caller passes a C string and a `struct stat`, which is the kernel's own.
            unsafe {
                let inside = root::redirect(CStr::from_ptr(path));
                let path = inside.as_deref().map_or(path, CStr::as_ptr);
                libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path, status, $flags) as c_int
            }
        }
    )*};
}

old_stat!(__xstat: 0, __xstat64: 0, __lxstat: libc::AT_SYMLINK_NOFOLLOW, __lxstat64: libc::AT_SYMLINK_NOFOLLOW);

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let [number, family, ..] = request.to_le_bytes();
    let node = if matches!(family, b'K' | b'd') { root::node(fd) } else { None };
    match node {
        // SAFETY: the caller's own system call, unchanged.
        None => unsafe { libc::syscall(libc::SYS_ioctl, fd, request, argument) as c_int },
        Some(Node::Render(_)) => fail!("DRM ioctl {number:#04x} is not simulated"),
        Some(Node::Kfd) => match Driver::get().ioctl(number, Ptr(argument as u64)) {
            Ok(()) => 0,
            Err(errno) => {
                // SAFETY: libc returns this thread's own errno.
                unsafe { *libc::__errno_location() = errno };
                -1
            }
        },
    }
}

/// The runtime maps a device node over each buffer, whose pages the driver has already put there.
///
/// Allocators call this while they start up, so it can't use `dlsym`, which allocates.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: i64,
) -> *mut c_void {
    if fd >= 0 && Driver::is_open() && root::node(fd).is_some() {
        if flags & libc::MAP_FIXED == 0 {
            fail!("mapping a device node at an address of the kernel's choice is not simulated");
        }
        return address;
    }
    // SAFETY: the caller's own system call, unchanged.
    unsafe { libc::syscall(libc::SYS_mmap, address, length, protection, flags, fd, offset) as *mut c_void }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: i64,
) -> *mut c_void {
    // SAFETY: on a 64-bit system the two functions are one.
    unsafe { mmap(address, length, protection, flags, fd, offset) }
}
