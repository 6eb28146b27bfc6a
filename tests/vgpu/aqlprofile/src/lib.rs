//! A stand-in for the counter calls of `libhsa-amd-aqlprofile64.so.1`, which no registry carries.
//!
//! It emits the PM4 that the real library does for CDNA and gfx11 GPUs. Every function has the safety
//! contract of its namesake in `aql_profile_v2.h`.

mod abi;
mod agent;
mod commands;
mod plan;

use abi::*;
use agent::{Agent, DIMENSIONS};
use plan::Planned;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use vgpu_model::Block;

/// An unknown GPU registers, and fails when it is used.
static AGENTS: Mutex<Vec<Option<Agent>>> = Mutex::new(Vec::new());
static GROUPS: Mutex<BTreeMap<u64, Arc<Group>>> = Mutex::new(BTreeMap::new());
static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);

/// Memory from the caller's allocator.
struct Buffer {
    address: u64,
    free: Option<Free>,
    data: usize,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(free) = self.free {
            // SAFETY: the caller gave this callback and its data for freeing this buffer.
            unsafe { free(self.address as *mut c_void, self.data as *mut c_void) }
        }
    }
}

/// What stands behind a handle from `aqlprofile_pmc_create_packets`.
struct Group {
    agent: Agent,
    planned: Vec<Planned>,
    results: Buffer,
    _commands: Buffer,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn find_agent(handle: u64) -> Result<Agent, Status> {
    lock(&AGENTS).get(handle as usize).copied().flatten().ok_or(ERROR)
}

fn status(call: impl FnOnce() -> Result<(), Status>) -> Status {
    call().err().unwrap_or(SUCCESS)
}

fn check(status: Status) -> Result<(), Status> {
    if status == SUCCESS { Ok(()) } else { Err(status) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_register_agent(handle: *mut u64, info: Option<&AgentInfo>) -> Status {
    let Some(&AgentInfo { gfxip, xccs, engines, compute_units, arrays_per_engine }) = info else {
        return INVALID_ARGUMENT;
    };
    // SAFETY: the name is a C string.
    let arch = agent::arch(unsafe { CStr::from_ptr(gfxip) }.to_bytes());
    let mut agents = lock(&AGENTS);
    // SAFETY: `handle` is the caller's place for the result.
    unsafe { handle.write(agents.len() as u64) };
    agents.push(arch.map(|arch| Agent { arch, xccs, engines, compute_units, arrays_per_engine }));
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_validate_pmc_event(agent: u64, event: &Event, valid: *mut bool) -> Status {
    let outcome = status(|| find_agent(agent)?.validate(event).map(drop));
    // SAFETY: `valid` is the caller's place for the result.
    unsafe { valid.write(outcome == SUCCESS) };
    outcome
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_get_pmc_info(profile: Option<&Profile>, attribute: u32, value: *mut c_void) -> Status {
    status(|| {
        let profile = profile.ok_or(ERROR)?;
        let agent = find_agent(profile.agent)?;
        match attribute {
            // SAFETY: for this attribute the profile has an event, and `value` is a u32.
            INFO_BLOCK_COUNTERS => unsafe {
                value.cast::<u32>().write(agent.validate(&*profile.events)?.slots(agent.arch).len() as u32);
            },
            // SAFETY: for this attribute `value` is a query, whose name is a C string.
            INFO_BLOCK_ID => unsafe {
                let query = &mut *value.cast::<BlockQuery>();
                let block: Block = CStr::from_ptr(query.name).to_string_lossy().parse().or(Err(ERROR))?;
                agent.block(block as u32)?;
                (query.id, query.instances) = (block as u32, agent.instances(block));
            },
            _ => return Err(INVALID_ARGUMENT),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_pmc_create_packets(
    handle: *mut u64,
    packets: *mut Packets,
    profile: Profile,
    allocate: Allocate,
    free: Option<Free>,
    copy: CopyMemory,
    data: *mut c_void,
) -> Status {
    let buffer = |bytes: usize, flags| {
        let mut address = std::ptr::null_mut();
        // SAFETY: the caller gave this callback and its data for allocating.
        check(unsafe { allocate(&mut address, bytes as u64, flags, data) })?;
        Ok::<_, Status>(Buffer { address: address as u64, free, data: data as usize })
    };
    status(|| {
        let agent = find_agent(profile.agent)?;
        if profile.events.is_null() {
            return Err(ERROR);
        }
        // SAFETY: the profile has this many events.
        let events = unsafe { std::slice::from_raw_parts(profile.events, profile.event_count as usize) };
        let planned = plan::plan(&agent, events)?;

        // The real library asks for one word more than it fills, and clears none.
        let results = buffer(8 * (plan::results(&agent, &planned).count() + 1), RESULT_BUFFER)?;
        let programs = [
            commands::read(&agent, &planned, results.address),
            commands::start(agent.arch, &planned),
            commands::stop(agent.arch),
        ];
        let room = |program: &Vec<u32>| (4 * program.len()).next_multiple_of(256);
        let commands = buffer(programs.iter().map(room).sum(), COMMAND_BUFFER)?;

        // SAFETY: `packets` is the caller's place for the three packets.
        let places = unsafe { [&raw mut (*packets).read, &raw mut (*packets).start, &raw mut (*packets).stop] };
        let mut address = commands.address;
        for (program, packet) in programs.iter().zip(places) {
            // SAFETY: the command buffer has room for the program here, and `packet` is one of
            // the places above. Its header and signal are the caller's to fill in.
            unsafe {
                copy(address as *mut c_void, program.as_ptr().cast(), 4 * program.len(), data);
                (*packet).format = 1;
                (*packet).jump = commands::jump(address, program.len());
                (*packet).dwords_left = 10;
                (*packet).reserved = [0; 8];
            }
            address += room(program) as u64;
        }

        let id = NEXT_HANDLE.fetch_add(1, Relaxed);
        lock(&GROUPS).insert(id, Arc::new(Group { agent, planned, results, _commands: commands }));
        // SAFETY: `handle` is the caller's place for the result.
        unsafe { handle.write(id) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_pmc_delete_packets(handle: u64) {
    lock(&GROUPS).remove(&handle);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_pmc_iterate_data(handle: u64, callback: OnValue, data: *mut c_void) -> Status {
    let Some(group) = lock(&GROUPS).get(&handle).cloned() else {
        eprintln!("vgpu: aqlprofile_pmc_iterate_data on the dead handle {handle}, which crashes the real library");
        std::process::abort();
    };
    let words = group.results.address as *const u64;
    for (index, (one, id)) in
        plan::results(&group.agent, &group.planned).enumerate().filter(|(_, (one, _))| !one.hidden)
    {
        // SAFETY: the buffer has a word for every result, and the caller gave the callback its data.
        match unsafe { callback(one.event, id, words.add(index).read_volatile(), data) } {
            SUCCESS => {}
            BREAK => break,
            failure => return failure,
        }
    }
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_iterate_event_ids(callback: OnDimension, data: *mut c_void) -> Status {
    // The real library's order is that of a hash table, so callers can't count on any.
    let mut dimensions = DIMENSIONS.iter().enumerate().rev();
    // SAFETY: the caller gave the callback its data.
    status(|| dimensions.try_for_each(|(id, name)| check(unsafe { callback(id as c_int, name.as_ptr(), data) })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_iterate_event_coord(
    agent: u64,
    event: Event,
    value_id: u64,
    callback: OnCoordinate,
    data: *mut c_void,
) -> Status {
    status(|| {
        let agent = find_agent(agent)?;
        let dimensions = agent.dimensions(agent.block(event.block)?);
        let mut stride: u64 = dimensions.iter().map(|&(_, extent)| u64::from(extent)).product();
        for (position, (id, extent)) in (0..).zip(dimensions) {
            stride /= u64::from(extent);
            let coordinate = (value_id / stride % u64::from(extent)) as c_int;
            // SAFETY: the caller gave the callback its data. The real library ignores its result.
            unsafe { callback(position, id as c_int, extent as c_int, coordinate, DIMENSIONS[id].as_ptr(), data) };
        }
        Ok(())
    })
}
