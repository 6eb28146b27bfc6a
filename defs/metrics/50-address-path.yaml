# The two ends of a compute unit's vector memory path: the address unit (TA) turns instructions into cache requests,
# and the data-return unit (TD) hands the results back.
sets:
  address_path:
    description: Does turning memory instructions into requests, or returning their data, hold the kernel up?
    metrics: ["ta.*", "td.*"]

metrics:
  ta.utilization:
    unit: "%"
    description: >-
      Share of the address units' cycles in which they had work, stalls included. Near 100, the vector memory path
      bounds the kernel.
    formula: 100 * TA_TA_BUSY / cu.cycles
    peak: "100"
    rocprof_compute: {cdna: 15.1.0}
  ta.utilization_max:
    unit: "%"
    description: >-
      The utilization of the busiest address unit, stalls included. Far above `ta.utilization` means that memory work
      is spread unevenly.
    formula: 100 * ta.busy_cycles_max / cycles
    peak: "100"
    aliases: [MemUnitBusy]
  ta.busy_cycles_mean:
    unit: cycles
    description: >-
      Cycles in which an address unit had work, averaged over the units. Near `cycles`, the vector memory path bounds
      the kernel.
    formula: mean(TA_TA_BUSY)
    aliases: [TA_BUSY_avr]
  ta.busy_cycles_max:
    unit: cycles
    description: >-
      Cycles in which the busiest address unit had work. Far above the mean means that memory work is spread unevenly.
    formula: max(TA_TA_BUSY)
    aliases: [TA_BUSY_max]
  ta.busy_cycles_min:
    unit: cycles
    description: >-
      Cycles in which the least busy address unit had work. Zero means that some unit saw no memory instruction, or is
      disabled.
    formula: min(TA_TA_BUSY)
    aliases: [TA_BUSY_min]
  ta.instructions:
    unit: instructions
    description: >-
      Vector memory instructions that the address units processed. Many for the bytes moved means narrow accesses.
    normalize: true
    formula: TA_TOTAL_WAVEFRONTS
    rocprof_compute: {cdna: 15.2.0}
  ta.address_stall_rate:
    unit: "%"
    description: >-
      Share of the address units' cycles in which the vector L1 would not take addresses. High means that the cache is
      backed up with misses or scattered requests.
    formula: 100 * TA_ADDR_STALLED_BY_TC_CYCLES / cu.cycles
    rocprof_compute: {cdna: 15.1.1}
  ta.data_stall_rate:
    unit: "%"
    description: >-
      Share of the address units' cycles in which the vector L1 would not take data to be written. High means that
      stores or atomics back up.
    formula: 100 * TA_DATA_STALLED_BY_TC_CYCLES / cu.cycles
    rocprof_compute: {cdna: 15.1.2}
  ta.return_stall_rate:
    unit: "%"
    description: >-
      Share of the address units' cycles in which the data-return unit would not take another instruction. High means
      that too many loads await their data.
    formula: 100 * TA_ADDR_STALLED_BY_TD_CYCLES / cu.cycles
    rocprof_compute: {cdna: 15.1.3}
  ta.address_fifo_full_cycles:
    unit: cycles
    description: >-
      Cycles in which the sequencer could not issue a memory instruction because the address unit's queue of addresses
      was full. High means that addresses arrive faster than they are processed.
    normalize: true
    formula: SQ_VMEM_TA_ADDR_FIFO_FULL
    rocprof_compute: {gfx90a cdna3 gfx950: 15.1.4}
  ta.command_fifo_full_cycles:
    unit: cycles
    description: >-
      Cycles in which the sequencer could not issue a memory instruction because the address unit's queue of commands
      was full. High means too many instructions; wider ones would help.
    normalize: true
    formula: SQ_VMEM_TA_CMD_FIFO_FULL
    rocprof_compute: {gfx90a cdna3 gfx950: 15.1.5}
  ta.data_fifo_full_cycles:
    unit: cycles
    description: >-
      Cycles in which the sequencer could not issue a store because the address unit's queue of data was full. High
      means that stores come faster than the cache takes them.
    normalize: true
    formula: SQ_VMEM_WR_TA_DATA_FIFO_FULL
    rocprof_compute: {gfx90a cdna3 gfx950: 15.1.6}
  ta.buffer_cycles:
    unit: cycles
    description: >-
      Cycles that the address units spent sending buffer instructions to the vector L1. Many for each instruction means
      that lanes were not merged.
    normalize: true
    formula: TA_BUFFER_TOTAL_CYCLES
    rocprof_compute: {cdna: 15.3.0}
  ta.buffer_coalesced_read_cycles:
    unit: cycles
    description: >-
      The part of `ta.buffer_cycles` spent on loads whose lanes were merged. A high share means orderly addresses.
    normalize: true
    formula: TA_BUFFER_COALESCED_READ_CYCLES
    rocprof_compute: {cdna: 15.3.1}
  ta.buffer_coalesced_write_cycles:
    unit: cycles
    description: >-
      The part of `ta.buffer_cycles` spent on stores whose lanes were merged. A high share means orderly addresses.
    normalize: true
    formula: TA_BUFFER_COALESCED_WRITE_CYCLES
    rocprof_compute: {cdna: 15.3.2}

  # The data-return unit.
  td.utilization:
    unit: "%"
    description: >-
      Share of the data-return units' cycles in which they handled data or waited for it. High means that loads are
      nearly always outstanding.
    formula: 100 * TD_TD_BUSY / cu.cycles
    peak: "100"
    rocprof_compute: {cdna: 15.4.0}
  td.cache_stall_rate:
    unit: "%"
    description: >-
      Share of the data-return units' cycles spent waiting for the vector L1. Near `td.utilization`, their time goes on
      cache misses rather than on moving data.
    formula: 100 * TD_TC_STALL / cu.cycles
    rocprof_compute: {cdna: 15.4.1}
  td.cache_stall_share_of_busy:
    unit: "%"
    description: >-
      Share of the data-return units' busy cycles spent waiting for the vector L1. High means cache misses; low means
      that data flows.
    formula: 100 * TD_TC_STALL / TD_TD_BUSY
    aliases: [vL1dDataRetStallRate]
  td.wave_setup_stall_rate:
    unit: "%"
    description: >-
      Share of the data-return units' cycles lost while the workgroup manager filled the registers of new waves. High
      means many very short waves.
    formula: 100 * TD_SPI_STALL / cu.cycles
    rocprof_compute: {gfx90a cdna3 gfx950: 15.4.2}
  td.read_instructions:
    unit: instructions
    description: Loads that passed through the data-return units. Many for the bytes read means narrow accesses.
    normalize: true
    formula: TD_LOAD_WAVEFRONT - td.write_instructions - td.atomic_instructions
    rocprof_compute: {cdna: 15.4.4}
  td.write_instructions:
    unit: instructions
    description: Stores that passed through the data-return units. Many for the bytes written means narrow accesses.
    normalize: true
    formula: TD_STORE_WAVEFRONT
    rocprof_compute: {cdna: 15.4.5}
  td.atomic_instructions:
    unit: instructions
    description: >-
      Atomics that passed through the data-return units. When there are many, reduce within the wave or in LDS first.
    normalize: true
    formula: TD_ATOMIC_WAVEFRONT
    rocprof_compute: {cdna: 15.4.6}
  td.coalescable_instructions:
    unit: instructions
    description: >-
      Memory instructions whose lanes the address unit found it could merge. Few beside `ta.instructions` means
      scattered or wide accesses.
    normalize: true
    formula: TD_COALESCABLE_WAVEFRONT
    rocprof_compute: {cdna: 15.4.3}
  td.write_acknowledgements:
    unit: instructions
    description: Stores whose completion was reported back to the sequencer. It should follow the number of stores.
    normalize: true
    formula: TD_WRITE_ACKT_WAVEFRONT
    rocprof_compute: {gfx950: 15.4.7}
