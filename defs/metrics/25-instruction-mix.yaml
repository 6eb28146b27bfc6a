# Instructions by kind. An instruction counts once for its wave, however many lanes are active.
sets:
  instruction_mix:
    description: Which kinds of instruction does the kernel execute?
    metrics: [instructions.total, "*.instructions", "*_instructions", "*instructions_per_wave", instructions.per_wave]

metrics:
  instructions.total:
    unit: instructions
    description: Instructions of every kind that waves issued. Fewer for the same result usually means a faster kernel.
    normalize: true
    formula: SQ_INSTS
  instructions.per_wave:
    unit: instructions/wave
    description: >-
      Instructions that a wave issues, on average. With only a few dozen, giving each work-item more to do spreads the
      cost of starting it.
    formula: instructions.total / wave.count
    rocprof_compute: {cdna: 7.2.2}
  valu.instructions:
    unit: instructions
    description: >-
      Vector ALU instructions, matrix instructions included. Many beside the memory instructions suggest a kernel bound
      by arithmetic.
    normalize: true
    formula: SQ_INSTS_VALU
    rocprof_compute: {cdna: 3.1.4}
  valu.non_matrix_instructions:
    unit: instructions
    description: >-
      Vector ALU instructions other than matrix ones. In a matrix kernel, many of them point to addressing, conversions
      or an epilogue.
    normalize: true
    formula: valu.instructions - mfma.instructions
    rocprof_compute: {gfx90a cdna3 gfx950: 10.1.0}
  mfma.instructions:
    unit: instructions
    description: >-
      Matrix instructions of every data type. Zero in a matrix product means that the matrix cores are not used.
    normalize: true
    formula: SQ_INSTS_MFMA
    rocprof_compute: {gfx90a cdna3 gfx950: 3.1.5 10.1.3}
  salu.instructions:
    unit: instructions
    description: >-
      Scalar ALU instructions, which work on values that a whole wave shares. Many beside the vector ones point to
      heavy loop control or address arithmetic.
    normalize: true
    formula: SQ_INSTS_SALU
    rocprof_compute: {cdna: 3.1.2, gfx908: 10.1.1, gfx90a cdna3 gfx950: 10.1.4}
  smem.instructions:
    unit: instructions
    description: >-
      Scalar memory instructions, which load kernel arguments and other values that a whole wave shares. More than a
      few per wave means such loads inside a loop.
    normalize: true
    formula: SQ_INSTS_SMEM
    rocprof_compute: {cdna: 3.1.3, gfx908: 10.1.2, gfx90a cdna3 gfx950: 10.1.5}
  vmem.instructions:
    unit: instructions
    description: >-
      Vector memory instructions: global, flat, buffer and scratch. Many for the bytes moved means that wider loads and
      stores would help.
    normalize: true
    formula: SQ_INSTS_VMEM
    variants:
      gfx90a: {formula: SQ_INSTS_VMEM - vmem.flat_lds_instructions}
    rocprof_compute: {cdna: 3.1.6, gfx90a cdna3 gfx950: 10.1.1}
  lds.instructions:
    unit: instructions
    description: >-
      LDS instructions, including the lane exchanges that go through it. When there are many, check for bank conflicts.
    normalize: true
    formula: SQ_INSTS_LDS
    rocprof_compute: {cdna: 3.1.7 3.1.18 12.2.0, gfx908: 10.1.0, gfx90a cdna3 gfx950: 10.1.2}
  gds.instructions:
    unit: instructions
    description: Instructions for the global data share and for GPU-wide synchronization. Most kernels have none.
    normalize: true
    formula: SQ_INSTS_GDS
    rocprof_compute: {cdna: 3.1.8}
  branch.instructions:
    unit: instructions
    description: >-
      Branch instructions, taken or not. Many beside the total point to short loop bodies, which unrolling would
      lengthen.
    normalize: true
    formula: SQ_INSTS_BRANCH
    rocprof_compute: {cdna: 3.1.9, gfx908: 10.1.3, gfx90a cdna3 gfx950: 10.1.6}
  valu.instructions_per_wave:
    unit: instructions/wave
    description: >-
      Vector ALU instructions that a wave issues, on average. More than the source suggests points to divergence or
      address arithmetic.
    formula: valu.instructions / wave.count
    aliases: [VALUInsts]
  salu.instructions_per_wave:
    unit: instructions/wave
    description: >-
      Scalar ALU instructions that a wave issues, on average. High beside the vector figure points to heavy control
      flow.
    formula: salu.instructions / wave.count
    aliases: [SALUInsts]
  smem.instructions_per_wave:
    unit: instructions/wave
    description: >-
      Scalar memory instructions that a wave issues, on average. A handful covers the kernel arguments; more means
      scalar loads in a loop.
    formula: smem.instructions / wave.count
    aliases: [SFetchInsts]
  gds.instructions_per_wave:
    unit: instructions/wave
    description: Global data share instructions that a wave issues, on average. Most kernels have none.
    formula: gds.instructions / wave.count
    aliases: [GDSInsts]

  # Vector ALU instructions by type. A packed instruction counts as one.
  valu.i32.instructions:
    unit: instructions
    description: >-
      Vector instructions on 32-bit integers. In a floating-point kernel, many of them mean costly index arithmetic.
    normalize: true
    formula: SQ_INSTS_VALU_INT32
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.0}
  valu.i64.instructions:
    unit: instructions
    description: >-
      Vector instructions on 64-bit integers. Many of them usually mean address arithmetic, which 32-bit offsets would
      shorten.
    normalize: true
    formula: SQ_INSTS_VALU_INT64
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.1}
  valu.f16.add_instructions:
    unit: instructions
    description: >-
      Vector FP16 additions and subtractions. Many of these beside as many multiplications could be fused at half the
      cost.
    normalize: true
    formula: SQ_INSTS_VALU_ADD_F16
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.2}
  valu.f16.mul_instructions:
    unit: instructions
    description: Vector FP16 multiplications. Many of these beside as many additions could be fused at half the cost.
    normalize: true
    formula: SQ_INSTS_VALU_MUL_F16
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.3}
  valu.f16.fma_instructions:
    unit: instructions
    description: >-
      Vector FP16 fused multiply-adds. The peak rate is within reach only when nearly all arithmetic is of this kind.
    normalize: true
    formula: SQ_INSTS_VALU_FMA_F16
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.4}
  valu.f16.transcendental_instructions:
    unit: instructions
    description: >-
      Vector FP16 reciprocals, roots and other special functions. They are several times slower than other arithmetic,
      so even a modest count matters.
    normalize: true
    formula: SQ_INSTS_VALU_TRANS_F16
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.5}
  valu.f32.add_instructions:
    unit: instructions
    description: >-
      Vector FP32 additions and subtractions. Many of these beside as many multiplications could be fused at half the
      cost.
    normalize: true
    formula: SQ_INSTS_VALU_ADD_F32
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.6}
  valu.f32.mul_instructions:
    unit: instructions
    description: Vector FP32 multiplications. Many of these beside as many additions could be fused at half the cost.
    normalize: true
    formula: SQ_INSTS_VALU_MUL_F32
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.7}
  valu.f32.fma_instructions:
    unit: instructions
    description: >-
      Vector FP32 fused multiply-adds. The peak rate is within reach only when nearly all arithmetic is of this kind.
    normalize: true
    formula: SQ_INSTS_VALU_FMA_F32
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.8}
  valu.f32.transcendental_instructions:
    unit: instructions
    description: >-
      Vector FP32 reciprocals, roots and other special functions. They are several times slower than other arithmetic,
      so even a modest count matters.
    normalize: true
    formula: SQ_INSTS_VALU_TRANS_F32
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.9}
  valu.f64.add_instructions:
    unit: instructions
    description: >-
      Vector FP64 additions and subtractions. Many of these beside as many multiplications could be fused at half the
      cost.
    normalize: true
    formula: SQ_INSTS_VALU_ADD_F64
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.10}
  valu.f64.mul_instructions:
    unit: instructions
    description: Vector FP64 multiplications. Many of these beside as many additions could be fused at half the cost.
    normalize: true
    formula: SQ_INSTS_VALU_MUL_F64
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.11}
  valu.f64.fma_instructions:
    unit: instructions
    description: >-
      Vector FP64 fused multiply-adds. The peak rate is within reach only when nearly all arithmetic is of this kind.
    normalize: true
    formula: SQ_INSTS_VALU_FMA_F64
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.12}
  valu.f64.transcendental_instructions:
    unit: instructions
    description: >-
      Vector FP64 reciprocals, roots and other special functions. They are several times slower than other arithmetic,
      so even a modest count matters.
    normalize: true
    formula: SQ_INSTS_VALU_TRANS_F64
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.13}
  valu.conversion_instructions:
    unit: instructions
    description: >-
      Vector instructions that convert between data types. Many of them point to mixed precision, intended or not.
    normalize: true
    formula: SQ_INSTS_VALU_CVT
    rocprof_compute: {gfx90a cdna3 gfx950: 10.2.14}

  # Matrix instructions by the type of their inputs.
  mfma.f6f4.instructions:
    unit: instructions
    description: >-
      Matrix instructions with FP6 or FP4 inputs, of any tile size. Zero where that type was intended means that the
      kernel fell back on another.
    normalize: true
    formula: SQ_INSTS_VALU_MFMA_F6F4
    rocprof_compute: {gfx950: 10.4.6}
  mfma.f8.instructions:
    unit: instructions
    description: >-
      Matrix instructions with FP8 inputs, of any tile size. Zero where that type was intended means that the kernel
      fell back on another.
    normalize: true
    formula: SQ_INSTS_VALU_MFMA_F8
    rocprof_compute: {cdna3 gfx950: 10.4.1}
  mfma.f16.instructions:
    unit: instructions
    description: >-
      Matrix instructions with FP16 inputs, of any tile size. Zero where that type was intended means that the kernel
      fell back on another.
    normalize: true
    formula: SQ_INSTS_VALU_MFMA_F16
    rocprof_compute: {gfx90a: 10.4.1, cdna3 gfx950: 10.4.2}
  mfma.bf16.instructions:
    unit: instructions
    description: >-
      Matrix instructions with BF16 inputs, of any tile size. Zero where that type was intended means that the kernel
      fell back on another.
    normalize: true
    formula: SQ_INSTS_VALU_MFMA_BF16
    rocprof_compute: {gfx90a: 10.4.2, cdna3 gfx950: 10.4.3}
  mfma.f32.instructions:
    unit: instructions
    description: >-
      Matrix instructions with FP32 inputs, of any tile size. Zero where that type was intended means that the kernel
      fell back on another.
    normalize: true
    formula: SQ_INSTS_VALU_MFMA_F32
    rocprof_compute: {gfx90a: 10.4.3, cdna3 gfx950: 10.4.4}
  mfma.f64.instructions:
    unit: instructions
    description: >-
      Matrix instructions with FP64 inputs, of any tile size. Zero where that type was intended means that the kernel
      fell back on another.
    normalize: true
    formula: SQ_INSTS_VALU_MFMA_F64
    rocprof_compute: {gfx90a: 10.4.4, cdna3 gfx950: 10.4.5}
  mfma.i8.instructions:
    unit: instructions
    description: >-
      Matrix instructions with INT8 inputs, of any tile size. Zero where that type was intended means that the kernel
      fell back on another.
    normalize: true
    formula: SQ_INSTS_VALU_MFMA_I8
    rocprof_compute: {gfx90a cdna3 gfx950: 10.4.0}

  # Vector memory instructions by kind.
  vmem.read_instructions:
    unit: instructions
    description: Vector memory instructions that load. Many for the bytes read means that wider loads would help.
    normalize: true
    formula: SQ_INSTS_VMEM_RD
  vmem.write_instructions:
    unit: instructions
    description: >-
      Vector memory instructions that store, atomics included. Many for the bytes written means that wider stores would
      help.
    normalize: true
    formula: SQ_INSTS_VMEM_WR
  vmem.flat_lds_instructions:
    unit: instructions
    description: >-
      Flat instructions whose addresses all fell in LDS. Above zero, the compiler could not tell where a pointer leads,
      and took the slower general path.
    normalize: true
    formula: SQ_INSTS_FLAT_LDS_ONLY
  vmem.global.instructions:
    unit: instructions
    description: >-
      Global, flat and scratch instructions, the kinds that compiled pointer accesses become. Many for the bytes moved
      means narrow accesses.
    normalize: true
    formula: TA_FLAT_WAVEFRONTS
    rocprof_compute: {cdna: 10.3.0 15.2.1}
  vmem.global.read_instructions:
    unit: instructions
    description: Global, flat and scratch loads. Many for the bytes read means that wider loads would help.
    normalize: true
    formula: TA_FLAT_READ_WAVEFRONTS
    variants:
      gfx10: {formula: TA_FLAT_LOAD_WAVEFRONTS}
    rocprof_compute: {cdna: 10.3.1 15.2.2}
  vmem.global.read_to_lds_instructions:
    unit: instructions
    description: >-
      Global loads that put their data straight into LDS. A high share of the loads saves registers and LDS stores.
    normalize: true
    formula: TA_FLAT_READ_LDS_WAVEFRONTS
    rocprof_compute: {gfx950: 15.2.3}
  vmem.global.write_instructions:
    unit: instructions
    description: Global, flat and scratch stores. Many for the bytes written means that wider stores would help.
    normalize: true
    formula: TA_FLAT_WRITE_WAVEFRONTS
    variants:
      gfx10: {formula: TA_FLAT_STORE_WAVEFRONTS}
    rocprof_compute: {cdna: 10.3.2, gfx908 gfx90a cdna3: 15.2.3, gfx950: 15.2.4}
  vmem.global.atomic_instructions:
    unit: instructions
    description: >-
      Global and flat atomics. When there are many, reducing within the wave or in LDS first cuts the traffic.
    normalize: true
    formula: TA_FLAT_ATOMIC_WAVEFRONTS
    rocprof_compute: {cdna: 10.3.3, gfx908 gfx90a cdna3: 15.2.4, gfx950: 15.2.5}
  vmem.buffer.instructions:
    unit: instructions
    description: >-
      Buffer instructions. Libraries use them for ordinary global memory, so a high count means spills only if
      `kernel.scratch` is above zero.
    normalize: true
    formula: TA_BUFFER_WAVEFRONTS
    rocprof_compute: {cdna: 10.3.4, gfx908 gfx90a cdna3: 15.2.5, gfx950: 15.2.6}
  vmem.buffer.coalescable_instructions:
    unit: instructions
    description: >-
      Buffer instructions whose lanes could be merged into wider requests. Few beside all buffer instructions means
      scattered addresses.
    normalize: true
    formula: TA_BUFFER_COALESCEABLE_WAVEFRONTS
    rocprof_compute: {gfx950: 10.3.5}
  vmem.buffer.read_instructions:
    unit: instructions
    description: >-
      Buffer loads, of ordinary data or of spilled registers. Many for the bytes read means that wider loads would
      help.
    normalize: true
    formula: TA_BUFFER_READ_WAVEFRONTS
    variants:
      gfx11 gfx12: {formula: TA_BUFFER_LOAD_WAVEFRONTS}
    rocprof_compute: {gfx908 gfx90a cdna3: 10.3.5 15.2.6, gfx950: 10.3.6 15.2.7}
  vmem.buffer.read_to_lds_instructions:
    unit: instructions
    description: >-
      Buffer loads that put their data straight into LDS. A high share of the loads saves registers and LDS stores.
    normalize: true
    formula: TA_BUFFER_READ_LDS_WAVEFRONTS
    rocprof_compute: {gfx950: 15.2.8}
  vmem.buffer.write_instructions:
    unit: instructions
    description: >-
      Buffer stores, of ordinary data or of spilled registers. Many for the bytes written means that wider stores would
      help.
    normalize: true
    formula: TA_BUFFER_WRITE_WAVEFRONTS
    variants:
      gfx11 gfx12: {formula: TA_BUFFER_STORE_WAVEFRONTS}
    rocprof_compute: {gfx908 gfx90a cdna3: 10.3.6 15.2.7, gfx950: 10.3.7 15.2.9}
  vmem.buffer.atomic_instructions:
    unit: instructions
    description: Buffer atomics. When there are many, reducing within the wave or in LDS first cuts the traffic.
    normalize: true
    formula: TA_BUFFER_ATOMIC_WAVEFRONTS
    rocprof_compute: {gfx908 gfx90a cdna3: 10.3.7 15.2.8, gfx950: 10.3.8 15.2.10}

  # LDS instructions by kind.
  lds.read_instructions:
    unit: instructions
    description: LDS loads. Many for each store means that staged data is well reused.
    normalize: true
    formula: SQ_INSTS_LDS_LOAD
    rocprof_compute: {gfx950: 12.2.1}
  lds.write_instructions:
    unit: instructions
    description: LDS stores. As many as there are loads means that staged data is used only once.
    normalize: true
    formula: SQ_INSTS_LDS_STORE
    rocprof_compute: {gfx950: 12.2.2}
  lds.atomic_instructions:
    unit: instructions
    description: LDS atomics. Many of them are slow when lanes share an address.
    normalize: true
    formula: SQ_INSTS_LDS_ATOMIC
    rocprof_compute: {gfx950: 12.2.3}
