# How a kernel's addresses are spread: over cache lines, and over the channels of the L2.
metrics:
  vl1d.accesses_per_instruction:
    unit: lines/instruction
    description: >-
      Lines looked up in the vector L1 for each vector memory instruction. Neighbouring lanes that use neighbouring
      addresses take 4 to 16, by the width of the access; 64 means that every lane has a line to itself.
    formula: vl1d.accesses / ta.instructions
  vl1d.l2_atomic_share:
    unit: "%"
    description: >-
      Atomics among the requests that the vector L1 sends to the L2. High means that the kernel's memory time goes to
      atomics.
    formula: 100 * vl1d.l2_atomics / vl1d.l2_requests

  # Other tools record each channel and not the busiest, hence the second halves of these formulas.
  l2.channel_imbalance:
    unit: ratio
    description: >-
      Requests to the busiest L2 channel over those to the average one. 1 is even; a stride of a large power of two
      sends everything to a few. On another tool's recording of a GPU with several dies, this compares the first 16
      channels.
    unsupported_reason: this GPU's L2 channels are not compared
    variants:
      gfx908 gfx90a:
        formula: >-
          max(TCC_REQ) / mean(TCC_REQ) ??
          32 * max(TCC_REQ[0], TCC_REQ[1], TCC_REQ[2], TCC_REQ[3], TCC_REQ[4], TCC_REQ[5], TCC_REQ[6], TCC_REQ[7],
          TCC_REQ[8], TCC_REQ[9], TCC_REQ[10], TCC_REQ[11], TCC_REQ[12], TCC_REQ[13], TCC_REQ[14], TCC_REQ[15],
          TCC_REQ[16], TCC_REQ[17], TCC_REQ[18], TCC_REQ[19], TCC_REQ[20], TCC_REQ[21], TCC_REQ[22], TCC_REQ[23],
          TCC_REQ[24], TCC_REQ[25], TCC_REQ[26], TCC_REQ[27], TCC_REQ[28], TCC_REQ[29], TCC_REQ[30], TCC_REQ[31])
          / (TCC_REQ[0] + TCC_REQ[1] + TCC_REQ[2] + TCC_REQ[3] + TCC_REQ[4] + TCC_REQ[5] + TCC_REQ[6] + TCC_REQ[7] +
          TCC_REQ[8] + TCC_REQ[9] + TCC_REQ[10] + TCC_REQ[11] + TCC_REQ[12] + TCC_REQ[13] + TCC_REQ[14] + TCC_REQ[15]
          + TCC_REQ[16] + TCC_REQ[17] + TCC_REQ[18] + TCC_REQ[19] + TCC_REQ[20] + TCC_REQ[21] + TCC_REQ[22] +
          TCC_REQ[23] + TCC_REQ[24] + TCC_REQ[25] + TCC_REQ[26] + TCC_REQ[27] + TCC_REQ[28] + TCC_REQ[29] +
          TCC_REQ[30] + TCC_REQ[31])
      cdna3 gfx950:
        formula: >-
          max(TCC_REQ) / mean(TCC_REQ) ??
          16 * max(TCC_REQ[0], TCC_REQ[1], TCC_REQ[2], TCC_REQ[3], TCC_REQ[4], TCC_REQ[5], TCC_REQ[6], TCC_REQ[7],
          TCC_REQ[8], TCC_REQ[9], TCC_REQ[10], TCC_REQ[11], TCC_REQ[12], TCC_REQ[13], TCC_REQ[14], TCC_REQ[15])
          / (TCC_REQ[0] + TCC_REQ[1] + TCC_REQ[2] + TCC_REQ[3] + TCC_REQ[4] + TCC_REQ[5] + TCC_REQ[6] + TCC_REQ[7] +
          TCC_REQ[8] + TCC_REQ[9] + TCC_REQ[10] + TCC_REQ[11] + TCC_REQ[12] + TCC_REQ[13] + TCC_REQ[14] + TCC_REQ[15])
  l2.atomic_imbalance:
    unit: ratio
    description: >-
      Atomics at the busiest L2 channel over those at the average one. Near the number of a die's channels means that
      they all go to one line, where they take turns. On another tool's recording of a GPU with several dies, this
      compares the first 16 channels.
    unsupported_reason: this GPU's L2 channels are not compared
    variants:
      gfx908 gfx90a:
        formula: >-
          max(TCC_ATOMIC) / mean(TCC_ATOMIC) ??
          32 * max(TCC_ATOMIC[0], TCC_ATOMIC[1], TCC_ATOMIC[2], TCC_ATOMIC[3], TCC_ATOMIC[4], TCC_ATOMIC[5],
          TCC_ATOMIC[6], TCC_ATOMIC[7], TCC_ATOMIC[8], TCC_ATOMIC[9], TCC_ATOMIC[10], TCC_ATOMIC[11], TCC_ATOMIC[12],
          TCC_ATOMIC[13], TCC_ATOMIC[14], TCC_ATOMIC[15], TCC_ATOMIC[16], TCC_ATOMIC[17], TCC_ATOMIC[18],
          TCC_ATOMIC[19], TCC_ATOMIC[20], TCC_ATOMIC[21], TCC_ATOMIC[22], TCC_ATOMIC[23], TCC_ATOMIC[24],
          TCC_ATOMIC[25], TCC_ATOMIC[26], TCC_ATOMIC[27], TCC_ATOMIC[28], TCC_ATOMIC[29], TCC_ATOMIC[30],
          TCC_ATOMIC[31])
          / (TCC_ATOMIC[0] + TCC_ATOMIC[1] + TCC_ATOMIC[2] + TCC_ATOMIC[3] + TCC_ATOMIC[4] + TCC_ATOMIC[5] +
          TCC_ATOMIC[6] + TCC_ATOMIC[7] + TCC_ATOMIC[8] + TCC_ATOMIC[9] + TCC_ATOMIC[10] + TCC_ATOMIC[11] +
          TCC_ATOMIC[12] + TCC_ATOMIC[13] + TCC_ATOMIC[14] + TCC_ATOMIC[15] + TCC_ATOMIC[16] + TCC_ATOMIC[17] +
          TCC_ATOMIC[18] + TCC_ATOMIC[19] + TCC_ATOMIC[20] + TCC_ATOMIC[21] + TCC_ATOMIC[22] + TCC_ATOMIC[23] +
          TCC_ATOMIC[24] + TCC_ATOMIC[25] + TCC_ATOMIC[26] + TCC_ATOMIC[27] + TCC_ATOMIC[28] + TCC_ATOMIC[29] +
          TCC_ATOMIC[30] + TCC_ATOMIC[31])
      cdna3 gfx950:
        formula: >-
          max(TCC_ATOMIC) / mean(TCC_ATOMIC) ??
          16 * max(TCC_ATOMIC[0], TCC_ATOMIC[1], TCC_ATOMIC[2], TCC_ATOMIC[3], TCC_ATOMIC[4], TCC_ATOMIC[5],
          TCC_ATOMIC[6], TCC_ATOMIC[7], TCC_ATOMIC[8], TCC_ATOMIC[9], TCC_ATOMIC[10], TCC_ATOMIC[11], TCC_ATOMIC[12],
          TCC_ATOMIC[13], TCC_ATOMIC[14], TCC_ATOMIC[15])
          / (TCC_ATOMIC[0] + TCC_ATOMIC[1] + TCC_ATOMIC[2] + TCC_ATOMIC[3] + TCC_ATOMIC[4] + TCC_ATOMIC[5] +
          TCC_ATOMIC[6] + TCC_ATOMIC[7] + TCC_ATOMIC[8] + TCC_ATOMIC[9] + TCC_ATOMIC[10] + TCC_ATOMIC[11] +
          TCC_ATOMIC[12] + TCC_ATOMIC[13] + TCC_ATOMIC[14] + TCC_ATOMIC[15])
