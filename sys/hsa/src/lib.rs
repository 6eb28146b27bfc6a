//! The HSA runtime's declarations. `scripts/bindings` generates them from AMD's headers, which are
//! under the University of Illinois/NCSA licence.

#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all, clippy::undocumented_unsafe_blocks)]
mod bindings;

pub use bindings::*;

/// The place of `hsa_amd_queue_create` in the extension table, which is newer than the packaged headers.
pub const TABLE_AMD_QUEUE_CREATE: usize = 704;

/// Version 1 of what `hsa_amd_queue_create` takes for each queue.
#[repr(C)]
pub struct QueueDescriptor {
    pub version: u16,
    pub flags: u16,
    /// 0 for a compute queue.
    pub engine: u8,
    pub ring_bytes: u32,
    pub priority: hsa_amd_queue_priority_t,
    pub callback: QueueCallback,
    pub data: *mut core::ffi::c_void,
    pub queue: *mut hsa_queue_t,
    pub cu_mask: *const u32,
    pub kind: hsa_queue_type32_t,
    pub private_segment_size: u32,
    pub cu_mask_bits: u32,
    pub reserved: [u32; 9],
}

const _: () = assert!(size_of::<QueueDescriptor>() == 96 && core::mem::offset_of!(QueueDescriptor, queue) == 32);

pub type QueueCallback = Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut core::ffi::c_void)>;
