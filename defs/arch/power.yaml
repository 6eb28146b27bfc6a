# Before a run, users of these are told if the power level will keep the counters from counting.
families:
  clock_gated: [gfx1100, gfx1101, gfx1102, gfx1150, gfx1151, gfx1152, gfx1153, gfx1200, gfx1201]
