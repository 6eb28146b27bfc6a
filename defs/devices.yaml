figures:
  cus: {description: Compute units.}
  xcds: {description: Compute dies., formula: board.xcds}
  shader_engines: {description: Shader engines over all dies.}
  simds_per_cu: {description: SIMDs in a compute unit.}
  wave_size: {description: Work-items in a wave.}
  max_waves_per_cu: {description: Waves that a compute unit can hold.}
  max_clock_mhz: {description: "Top shader clock, in MHz.", formula: board.max_clock_mhz}
  memory_clock_mhz: {description: "Top memory clock, in MHz.", formula: board.memory_clock_mhz}
  memory_bus_bits: {description: "Width of the memory bus, in bits."}
  l2_channels: {description: L2 channels over all dies.}
  lds_kib: {description: "LDS in a compute unit, in KiB."}
