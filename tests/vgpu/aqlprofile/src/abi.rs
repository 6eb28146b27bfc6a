//! The types of aqlprofile's version 2 interface.

use std::ffi::{c_char, c_int, c_void};

/// An `hsa_status_t`.
pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const BREAK: Status = 1;
pub const ERROR: Status = 0x1000;
pub const INVALID_ARGUMENT: Status = 0x1001;

pub const INFO_BLOCK_COUNTERS: u32 = 4;
pub const INFO_BLOCK_ID: u32 = 5;

/// Buffers are for the host and the device; the hints are "uncached" and "non-coherent".
pub const RESULT_BUFFER: u32 = 0b11 | 2 << 2;
pub const COMMAND_BUFFER: u32 = 0b11 | 4 << 2;

#[repr(C)]
pub struct AgentInfo {
    pub gfxip: *const c_char,
    pub xccs: u32,
    pub engines: u32,
    pub compute_units: u32,
    pub arrays_per_engine: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub instance: u32,
    pub id: u32,
    /// In the low three bits, 1 accumulates every four cycles and 2 every cycle.
    pub flags: u32,
    pub block: u32,
}

#[repr(C)]
pub struct Profile {
    pub agent: u64,
    pub events: *const Event,
    pub event_count: u32,
}

#[repr(C)]
pub struct BlockQuery {
    pub name: *const c_char,
    pub id: u32,
    pub instances: u32,
}

/// An AQL packet that jumps to a command buffer.
#[repr(C)]
pub struct Packet {
    pub header: u16,
    pub format: u16,
    pub jump: [u32; 4],
    pub dwords_left: u32,
    pub reserved: [u32; 8],
    pub completion_signal: u64,
}

#[repr(C)]
pub struct Packets {
    pub start: Packet,
    pub stop: Packet,
    pub read: Packet,
}

pub type Allocate = unsafe extern "C" fn(*mut *mut c_void, u64, u32, *mut c_void) -> Status;
pub type Free = unsafe extern "C" fn(*mut c_void, *mut c_void);
pub type CopyMemory = unsafe extern "C" fn(*mut c_void, *const c_void, usize, *mut c_void) -> Status;
pub type OnValue = unsafe extern "C" fn(Event, u64, u64, *mut c_void) -> Status;
pub type OnDimension = unsafe extern "C" fn(c_int, *const c_char, *mut c_void) -> Status;
pub type OnCoordinate = unsafe extern "C" fn(c_int, c_int, c_int, c_int, *const c_char, *mut c_void) -> Status;
