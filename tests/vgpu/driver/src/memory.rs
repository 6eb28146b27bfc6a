//! The GPUs' view of memory: which buffers exist, and which GPU may touch them.

use crate::ptr::Ptr;
use std::collections::BTreeMap;
use std::ops::Range;

const USER_POINTER: u32 = 1 << 2;
const EXECUTABLE: u32 = 1 << 30;

#[derive(Clone, Copy)]
struct Buffer {
    size: u64,
    /// Where the pages are for the CPU, which differs only for pinned user memory.
    host: u64,
    flags: u32,
    /// One bit for each GPU that has it mapped.
    gpus: u32,
}

/// Memory that a GPU can reach.
#[derive(Clone, Default)]
pub struct Region {
    pub addresses: Range<u64>,
    host: u64,
    pub executable: bool,
}

impl Region {
    pub fn get(&self, address: u64, bytes: u64) -> Option<Ptr> {
        let inside = self.addresses.start <= address && address + bytes <= self.addresses.end;
        inside.then(|| Ptr(self.host + (address - self.addresses.start)))
    }
}

/// A buffer's handle is its address.
#[derive(Default)]
pub struct Memory {
    buffers: BTreeMap<u64, Buffer>,
    /// Starts and ends of the pageable ranges that the runtime registered. They never overlap.
    shared: BTreeMap<u64, u64>,
}

impl Memory {
    pub fn allocate(&mut self, address: u64, size: u64, flags: u32, user_pages: u64) -> Result<(), i32> {
        if address == 0 {
            fail!("a buffer with no address (the virtual memory API) is not simulated");
        }
        let host = if flags & USER_POINTER == 0 { provide_pages(address, size)? } else { user_pages };
        self.buffers.insert(address, Buffer { size, host, flags, gpus: 0 });
        Ok(())
    }

    /// Returns the addresses that the buffer had. The runtime unmaps the pages itself.
    pub fn free(&mut self, handle: u64) -> Result<Range<u64>, i32> {
        let buffer = self.buffers.remove(&handle).ok_or(libc::EINVAL)?;
        Ok(handle..handle + buffer.size)
    }

    pub fn set_mapped(&mut self, handle: u64, gpu: usize, mapped: bool) -> Result<(), i32> {
        let buffer = self.buffers.get_mut(&handle).ok_or(libc::EINVAL)?;
        buffer.gpus = buffer.gpus & !(1 << gpu) | u32::from(mapped) << gpu;
        Ok(())
    }

    pub fn share(&mut self, mut range: Range<u64>) {
        while let Some((&start, &end)) = self.shared.range(..=range.end).next_back() {
            if end < range.start {
                break;
            }
            self.shared.remove(&start);
            range = range.start.min(start)..range.end.max(end);
        }
        self.shared.insert(range.start, range.end);
    }

    /// The region around `address`. Where there is none, a real GPU faults.
    pub fn region(&self, gpu: usize, address: u64, what: &str) -> Region {
        if let Some((&start, buffer)) = self.buffers.range(..=address).next_back()
            && address < start + buffer.size
            && buffer.gpus >> gpu & 1 == 1
        {
            let executable = buffer.flags & EXECUTABLE != 0;
            return Region { addresses: start..start + buffer.size, host: buffer.host, executable };
        }
        match self.shared.range(..=address).next_back() {
            Some((&start, &end)) if address < end => Region { addresses: start..end, host: start, executable: false },
            _ => fail!("page fault on GPU {gpu}: {what} at {address:#x} is not mapped for it"),
        }
    }

    pub fn resolve(&self, gpu: usize, address: u64, bytes: u64, what: &str) -> Ptr {
        let found = self.region(gpu, address, what).get(address, bytes);
        found.unwrap_or_else(|| fail!("page fault on GPU {gpu}: {what} at {address:#x} runs past its buffer"))
    }

    pub fn copy(&self, gpu: usize, destination: u64, source: u64, bytes: u64) {
        let source = self.resolve(gpu, source, bytes, "a copy's source");
        self.resolve(gpu, destination, bytes, "a copy's destination").copy_from(source, bytes);
    }

    pub fn fill(&self, gpu: usize, destination: u64, word: u32, bytes: u64) {
        self.resolve(gpu, destination, bytes, "a fill").fill(word, bytes);
    }
}

fn provide_pages(address: u64, size: u64) -> Result<u64, i32> {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the runtime reserved this range for the buffer, and keeps nothing in it.
    let pages = unsafe { libc::mmap(address as *mut _, size as usize, protection, flags, -1, 0) };
    if pages == libc::MAP_FAILED { Err(libc::ENOMEM) } else { Ok(address) }
}
