//! The part of PM4, the command processor's language, that counting on gfx9 and gfx11 uses.

pub const PRED_EXEC: u32 = 0x23;
pub const INDIRECT_BUFFER: u32 = 0x3f;
pub const COPY_DATA: u32 = 0x40;
pub const EVENT_WRITE: u32 = 0x46;
pub const ACQUIRE_MEM: u32 = 0x58;
pub const SET_SH_REG: u32 = 0x76;
pub const SET_UCONFIG_REG: u32 = 0x79;

/// The header of a type-3 command with `operands` dwords after it.
pub const fn header(opcode: u32, operands: u32) -> u32 {
    3 << 30 | (operands - 1) << 16 | opcode << 8
}

/// The two SET commands give a register as an offset from these.
pub const SH_BASE: u32 = 0x2c00;
pub const UCONFIG_BASE: u32 = 0xc000;

pub const COMPUTE_PERFCOUNT_ENABLE: u32 = 0x2e0b;
pub const GRBM_GFX_INDEX: u32 = 0xc200;
pub const CP_PERFMON_CNTL: u32 = 0xd808;
pub const SQ_PERFCOUNTER_CTRL: u32 = 0xd9e0;
pub const SQ_PERFCOUNTER_MASK: u32 = 0xd9e1;
pub const SQ_PERFCOUNTER_CTRL2: u32 = 0xd9e2;
pub const RLC_PERFMON_CLK_CNTL: u32 = 0xdcbf;

/// Values of `CP_PERFMON_CNTL`.
pub const PERFMON_RESET: u32 = 0;
pub const PERFMON_COUNT: u32 = 1;
pub const PERFMON_STOP: u32 = 2;
pub const PERFMON_SAMPLE: u32 = 0x401;

/// The operand of the `EVENT_WRITE` that waits for the queue's kernels.
pub const CS_PARTIAL_FLUSH: u32 = 0x407;

/// The first operand of a `COPY_DATA` of 32 bits from a register to memory, past the caches.
pub const REGISTER_TO_MEMORY: u32 = 5 << 8 | 1 << 13 | 1 << 25;
/// The same on gfx11, through L2.
pub const REGISTER_TO_L2: u32 = 2 << 8;

/// A value of `GRBM_GFX_INDEX`: the copies of a block that a register access reaches.
/// `None` is all of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    pub engine: Option<u32>,
    pub array: Option<u32>,
    pub instance: Option<u32>,
}

impl Target {
    const ALL_ARRAYS: u32 = 1 << 29;
    const ALL_INSTANCES: u32 = 1 << 30;
    const ALL_ENGINES: u32 = 1 << 31;

    pub fn encode(self) -> u32 {
        self.array.map_or(Self::ALL_ARRAYS, |array| array << 8)
            | self.instance.unwrap_or(Self::ALL_INSTANCES)
            | self.engine.map_or(Self::ALL_ENGINES, |engine| engine << 16)
    }

    pub fn decode(value: u32) -> Self {
        Target {
            engine: (value & Self::ALL_ENGINES == 0).then_some(value >> 16 & 0xff),
            array: (value & Self::ALL_ARRAYS == 0).then_some(value >> 8 & 0xff),
            instance: (value & Self::ALL_INSTANCES == 0).then_some(value & 0xff),
        }
    }
}
