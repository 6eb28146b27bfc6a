normalizations:
  per_wave: waves
  per_cycle: cycles
  per_second: duration / 1e9

metrics:
  duration:
    unit: ns
    description: Time from the start of the kernel to its end, by the GPU's clock.
    formula: dispatch.duration
  cycles:
    unit: cycles
    description: Shader-clock cycles for which the GPU was busy while the counters ran.
    formula: max(GRBM_GUI_ACTIVE) ?? GRBM_GUI_ACTIVE / device.xcds
  waves:
    unit: waves
    description: Waves that the kernel launches.
    formula: dispatch.waves ?? SQ_WAVES
