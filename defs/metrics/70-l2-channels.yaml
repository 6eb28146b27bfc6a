# L2 and its fabric traffic, channel by channel. Addresses are interleaved over the channels, so they should all look
# alike.
sets:
  l2_channels:
    description: Is the traffic spread evenly over the L2 channels?
    metrics: ["l2_channel.*"]

metrics:
  l2_channel.hit_rate:
    unit: "%"
    description: >-
      Share of one channel's look-ups that hit. A channel far below the others has more than its share of the working
      set.
    formula: 100 * TCC_HIT[i] / (TCC_HIT[i] + TCC_MISS[i])
    peak: "100"
    rocprof_compute: {cdna: 18.2.N}
  l2_channel.requests:
    unit: requests
    description: >-
      Requests to one L2 channel. A channel far above the others is a hot spot, often from a power-of-two stride.
    normalize: true
    formula: TCC_REQ[i]
    rocprof_compute: {cdna: 18.3.N}
  l2_channel.reads:
    unit: requests
    description: Read requests to one L2 channel. A channel far above the others holds much-read addresses.
    normalize: true
    formula: TCC_READ[i]
    rocprof_compute: {cdna: 18.4.N}
  l2_channel.writes:
    unit: requests
    description: Write requests to one L2 channel. A channel far above the others holds much-written addresses.
    normalize: true
    formula: TCC_WRITE[i]
    rocprof_compute: {cdna: 18.4.N}
  l2_channel.atomics:
    unit: requests
    description: Atomic requests to one L2 channel. All on one channel means that they contend for a few addresses.
    normalize: true
    formula: TCC_ATOMIC[i]
    rocprof_compute: {cdna: 18.4.N}
  l2_channel.fabric_reads:
    unit: requests
    description: Reads from one L2 channel to the fabric. A channel far above the others limits the bandwidth of all.
    normalize: true
    formula: TCC_EA0_RDREQ[i] ?? TCC_EA_RDREQ[i]
    variants:
      gfx906:
        formula: TCC_EA_RDREQ[i] + TCC_EA1_RDREQ[i]
    rocprof_compute: {cdna: 18.5.N}
  l2_channel.fabric_reads_128b:
    unit: requests
    description: >-
      Reads of a whole 128-byte line from one L2 channel to the fabric. From the MI300 series on, nearly all reads
      should be; earlier GPUs make none.
    normalize: true
    formula: TCC_BUBBLE[i]
    variants:
      gfx950:
        formula: TCC_EA0_RDREQ_128B[i]
    rocprof_compute: {cdna: 18.12.N}
  l2_channel.fabric_writes:
    unit: requests
    description: >-
      Writes and atomics from one L2 channel to the fabric. A channel far above the others limits the bandwidth of all.
    normalize: true
    formula: TCC_EA0_WRREQ[i] ?? TCC_EA_WRREQ[i]
    variants:
      gfx906:
        formula: TCC_EA_WRREQ[i] + TCC_EA1_WRREQ[i]
    rocprof_compute: {cdna: 18.5.N}
  l2_channel.fabric_atomics:
    unit: requests
    description: >-
      Atomics that one L2 channel passed to the fabric. All on one channel means that they contend for a few addresses.
    normalize: true
    formula: TCC_EA0_ATOMIC[i] ?? TCC_EA_ATOMIC[i]
    rocprof_compute: {cdna: 18.5.N}
  l2_channel.fabric_read_latency:
    unit: cycles
    description: >-
      Cycles until the fabric answers a read of one L2 channel, on average. A channel far above the others has a longer
      queue or a longer way.
    formula: (TCC_EA0_RDREQ_LEVEL[i] ?? TCC_EA_RDREQ_LEVEL[i]) / l2_channel.fabric_reads
    rocprof_compute: {cdna: 18.6.N}
  l2_channel.fabric_write_latency:
    unit: cycles
    description: >-
      Cycles until the fabric confirms a write or atomic of one L2 channel, on average. A channel far above the others
      has a longer queue or a longer way.
    formula: (TCC_EA0_WRREQ_LEVEL[i] ?? TCC_EA_WRREQ_LEVEL[i]) / l2_channel.fabric_writes
    rocprof_compute: {cdna: 18.7.N}
  l2_channel.fabric_atomic_latency:
    unit: cycles
    description: >-
      Cycles until the fabric completes an atomic of one L2 channel, on average. A channel far above the others has a
      longer queue or a longer way.
    formula: (TCC_EA0_ATOMIC_LEVEL[i] ?? TCC_EA_ATOMIC_LEVEL[i]) / l2_channel.fabric_atomics
    rocprof_compute: {cdna: 18.8.N}
  l2_channel.local_read_stall_cycles:
    unit: cycles
    description: >-
      Cycles in which the fabric would not take one channel's read bound for the device's own memory. High on all
      channels means that memory is saturated.
    normalize: true
    formula: TCC_EA0_RDREQ_DRAM_CREDIT_STALL[i] ?? TCC_EA_RDREQ_DRAM_CREDIT_STALL[i]
    rocprof_compute: {gfx950: 18.9.N}
  l2_channel.link_read_stall_cycles:
    unit: cycles
    description: >-
      Cycles in which the fabric would not take one channel's read bound for another chip. High on all channels means
      that the links between chips are saturated.
    normalize: true
    formula: TCC_EA0_RDREQ_GMI_CREDIT_STALL[i] ?? TCC_EA_RDREQ_GMI_CREDIT_STALL[i]
    rocprof_compute: {gfx950: 18.9.N}
  l2_channel.pcie_read_stall_cycles:
    unit: cycles
    description: >-
      Cycles in which the fabric would not take one channel's read bound for PCIe. High on all channels means that PCIe
      is saturated.
    normalize: true
    formula: TCC_EA0_RDREQ_IO_CREDIT_STALL[i] ?? TCC_EA_RDREQ_IO_CREDIT_STALL[i]
    rocprof_compute: {gfx950: 18.9.N}
  l2_channel.local_write_stall_cycles:
    unit: cycles
    description: >-
      Cycles in which the fabric would not take one channel's write bound for the device's own memory. High on all
      channels means that memory is saturated.
    normalize: true
    formula: TCC_EA0_WRREQ_DRAM_CREDIT_STALL[i] ?? TCC_EA_WRREQ_DRAM_CREDIT_STALL[i]
    rocprof_compute: {gfx950: 18.10.N}
  l2_channel.link_write_stall_cycles:
    unit: cycles
    description: >-
      Cycles in which the fabric would not take one channel's write bound for another chip. High on all channels means
      that the links between chips are saturated.
    normalize: true
    formula: TCC_EA0_WRREQ_GMI_CREDIT_STALL[i] ?? TCC_EA_WRREQ_GMI_CREDIT_STALL[i]
    rocprof_compute: {gfx950: 18.10.N}
  l2_channel.pcie_write_stall_cycles:
    unit: cycles
    description: >-
      Cycles in which the fabric would not take one channel's write bound for PCIe. High on all channels means that
      PCIe is saturated.
    normalize: true
    formula: TCC_EA0_WRREQ_IO_CREDIT_STALL[i] ?? TCC_EA_WRREQ_IO_CREDIT_STALL[i]
    rocprof_compute: {gfx950: 18.10.N}
  l2_channel.write_limit_stall_cycles:
    unit: cycles
    description: >-
      Cycles in which one L2 channel had as many writes in flight as it may. High means that the fabric is slow to
      confirm them.
    normalize: true
    formula: TCC_TOO_MANY_EA_WRREQS_STALL[i]
    rocprof_compute: {cdna: 18.10.N}
