//! Access to memory that the runtime shares with the GPU.

use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

/// An address that the runtime handed to the driver or put in a packet.
///
/// Like a device, the simulator trusts whoever gave it an address: what lies there has the layout
/// that the hardware interface lays down, and stays mapped until the work on it is complete. An app
/// that breaks this faults here, where it would have faulted on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ptr(pub u64);

impl Ptr {
    pub fn non_null(address: u64) -> Option<Ptr> {
        (address != 0).then_some(Ptr(address))
    }

    pub fn at(self, bytes: u64) -> Ptr {
        Ptr(self.0 + bytes)
    }

    /// `T` must be made of integers alone.
    pub fn read<T: Copy>(self) -> T {
        // SAFETY: the address is mapped (see the type), and any bits are a valid integer.
        unsafe { (self.0 as *const T).read_unaligned() }
    }

    pub fn write<T: Copy>(self, value: T) {
        // SAFETY: the address is mapped and is the device's to write (see the type).
        unsafe { (self.0 as *mut T).write_unaligned(value) }
    }

    pub fn atomic16<'a>(self) -> &'a AtomicU16 {
        // SAFETY: mapped, and aligned by the hardware interface (see the type).
        unsafe { AtomicU16::from_ptr(self.0 as *mut u16) }
    }

    pub fn atomic32<'a>(self) -> &'a AtomicU32 {
        // SAFETY: mapped, and aligned by the hardware interface (see the type).
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }

    pub fn atomic64<'a>(self) -> &'a AtomicU64 {
        // SAFETY: mapped, and aligned by the hardware interface (see the type).
        unsafe { AtomicU64::from_ptr(self.0 as *mut u64) }
    }

    pub fn copy_from(self, source: Ptr, bytes: u64) {
        // SAFETY: both ranges are mapped (see the type), and `copy` lets them overlap.
        unsafe { std::ptr::copy(source.0 as *const u8, self.0 as *mut u8, bytes as usize) }
    }

    pub fn fill(self, word: u32, bytes: u64) {
        (0..bytes).step_by(4).for_each(|offset| self.at(offset).write(word));
    }
}
