# The launch itself, and the figures that the summary shows.
normalizations:
  per_wave: waves
  per_cycle: cycles
  per_second: duration / 1e9

sets:
  overview:
    description: What does each kernel achieve, and on which part of the GPU does it lean?
    metrics:
      - duration
      - cycles
      - clock
      - wave.occupancy
      - compute.flop_rate
      - valu.utilization
      - mfma.utilization
      - fabric.bandwidth
      - l2.hit_rate
      - LDSBankConflict

metrics:
  duration:
    unit: ns
    description: Time from the start of the kernel to its end, by the GPU's clock.
    label: time
    formula: dispatch.duration
  cycles:
    unit: cycles
    description: Shader-clock cycles for which the GPU was busy while the counters ran.
    label: cycles
    formula: max(GRBM_GUI_ACTIVE) ?? GRBM_GUI_ACTIVE / device.xcds
  clock:
    unit: GHz
    description: The shader clock during the kernel.
    label: clock
    formula: cycles / duration
    peak: device.max_clock_mhz / 1000
  waves:
    unit: waves
    description: Waves that the kernel launches.
    formula: dispatch.waves ?? SQ_WAVES
  cu.cycles:
    unit: cycles
    description: Cycles on offer over all CUs.
    formula: cycles * device.cus
  wave.cycles:
    unit: cycles
    description: The lifetimes of all waves, added up.
    normalize: true
    formula: 4 * SQ_WAVE_CYCLES
    variants:
      rdna gfx1250: {formula: SQ_WAVE_CYCLES}
  wave.occupancy:
    unit: waves/CU
    description: Waves resident on a CU, on average.
    label: occup
    formula: wave.cycles / cu.cycles
    peak: device.max_waves_per_cu
  valu.flops:
    unit: FLOP
    description: Floating-point operations of the vector ALU.
    normalize: true
    formula: >-
      64 * (SQ_INSTS_VALU_ADD_F16 + SQ_INSTS_VALU_MUL_F16 + SQ_INSTS_VALU_TRANS_F16 + 2 * SQ_INSTS_VALU_FMA_F16
      + SQ_INSTS_VALU_ADD_F32 + SQ_INSTS_VALU_MUL_F32 + SQ_INSTS_VALU_TRANS_F32 + 2 * SQ_INSTS_VALU_FMA_F32
      + SQ_INSTS_VALU_ADD_F64 + SQ_INSTS_VALU_MUL_F64 + SQ_INSTS_VALU_TRANS_F64 + 2 * SQ_INSTS_VALU_FMA_F64)
  mfma.flops:
    unit: FLOP
    description: Floating-point operations of the matrix cores.
    normalize: true
    formula: >-
      512 * (SQ_INSTS_VALU_MFMA_MOPS_F16 + SQ_INSTS_VALU_MFMA_MOPS_BF16 + SQ_INSTS_VALU_MFMA_MOPS_F32
      + SQ_INSTS_VALU_MFMA_MOPS_F64)
    variants:
      cdna3:
        formula: >-
          512 * (SQ_INSTS_VALU_MFMA_MOPS_F8 + SQ_INSTS_VALU_MFMA_MOPS_F16 + SQ_INSTS_VALU_MFMA_MOPS_BF16
          + SQ_INSTS_VALU_MFMA_MOPS_F32 + SQ_INSTS_VALU_MFMA_MOPS_F64)
      gfx950:
        formula: >-
          512 * (SQ_INSTS_VALU_MFMA_MOPS_F6F4 + SQ_INSTS_VALU_MFMA_MOPS_F8 + SQ_INSTS_VALU_MFMA_MOPS_F16
          + SQ_INSTS_VALU_MFMA_MOPS_BF16 + SQ_INSTS_VALU_MFMA_MOPS_F32 + SQ_INSTS_VALU_MFMA_MOPS_F64)
  compute.flop_rate:
    unit: GFLOP/s
    description: Floating-point operations per second, vector and matrix together.
    label: FLOP rate
    formula: (valu.flops + mfma.flops) / duration
  valu.utilization:
    unit: "%"
    description: Share of time for which the vector ALUs were busy.
    label: VALU busy
    formula: 100 * SQ_ACTIVE_INST_VALU / cu.cycles
    peak: "100"
  mfma.utilization:
    unit: "%"
    description: Share of time for which the matrix cores were busy.
    label: MFMA busy
    formula: 100 * SQ_VALU_MFMA_BUSY_CYCLES / (4 * cu.cycles)
    peak: "100"
  fabric.read_bytes:
    unit: bytes
    description: Bytes that L2 read from the fabric.
    normalize: true
    formula: 32 * TCC_EA_RDREQ_32B + 64 * (TCC_EA_RDREQ - TCC_EA_RDREQ_32B)
    variants:
      gfx906: {formula: 64 * (TCC_EA_RDREQ + TCC_EA1_RDREQ) - 32 * (TCC_EA_RDREQ_32B + TCC_EA1_RDREQ_32B)}
      cdna3:
        formula: 32 * TCC_EA0_RDREQ_32B + 64 * (TCC_EA0_RDREQ - TCC_EA0_RDREQ_32B - TCC_BUBBLE) + 128 * TCC_BUBBLE
      gfx950: {formula: 32 * TCC_EA0_RDREQ_32B + 64 * TCC_EA0_RDREQ_64B + 128 * TCC_EA0_RDREQ_128B}
      rdna:
        formula: 32 * GL2C_EA_RDREQ_32B + 64 * GL2C_EA_RDREQ_64B + 96 * GL2C_EA_RDREQ_96B + 128 * GL2C_EA_RDREQ_128B
      gfx12: {formula: 256 * GL2C_EA_RDREQ}
  fabric.write_bytes:
    unit: bytes
    description: Bytes that L2 wrote to the fabric.
    normalize: true
    formula: 32 * (TCC_EA_WRREQ + TCC_EA_WRREQ_64B)
    variants:
      gfx906: {formula: 32 * (TCC_EA_WRREQ + TCC_EA_WRREQ_64B + TCC_EA1_WRREQ + TCC_EA1_WRREQ_64B)}
      cdna3 gfx950: {formula: 32 * (TCC_EA0_WRREQ + TCC_EA0_WRREQ_64B)}
      rdna: {formula: 32 * (GL2C_MC_WRREQ + GL2C_EA_WRREQ_64B)}
      gfx12: {formula: 256 * GL2C_EA_WRREQ}
  fabric.bandwidth:
    unit: GB/s
    description: Bytes per second between L2 and the fabric, both ways.
    label: fabric
    formula: (fabric.read_bytes + fabric.write_bytes) / duration
    peak: device.peak_memory_gb_per_s
  l2.hit_rate:
    unit: "%"
    description: Share of L2 look-ups that hit.
    label: L2 hit
    formula: 100 * TCC_HIT / (TCC_HIT + TCC_MISS)
    peak: "100"
    variants:
      rdna: {formula: 100 * GL2C_HIT / (GL2C_HIT + GL2C_MISS)}
    aliases: [L2CacheHit]
  lds.bank_conflict_cycles:
    unit: cycles
    description: Cycles that LDS spent on bank conflicts.
    normalize: true
    formula: SQ_LDS_BANK_CONFLICT
    variants:
      rdna: {formula: SQC_LDS_BANK_CONFLICT}
  lds.busy_cycles:
    unit: cycles
    description: Cycles for which LDS was busy.
    normalize: true
    formula: SQ_LDS_IDX_ACTIVE
    variants:
      rdna: {formula: SQC_LDS_IDX_ACTIVE}
  LDSBankConflict:
    unit: "%"
    description: Bank-conflict cycles as a share of all CU cycles, or on RDNA of the cycles for which LDS was busy.
    label: LDS confl
    formula: 100 * lds.bank_conflict_cycles / cu.cycles
    variants:
      rdna: {formula: 100 * lds.bank_conflict_cycles / lds.busy_cycles}
