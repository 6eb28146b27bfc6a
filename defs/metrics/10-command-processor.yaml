# The command processor: its fetcher (CPF) reads packets from the queues, and its compute engine (CPC) carries them
# out.
sets:
  command_processor:
    description: Does reading and decoding packets delay the launch?
    metrics: ["cpf.*", "cpc.*"]

metrics:
  cpf.utilization:
    unit: "%"
    description: >-
      Share of cycles in which the packet fetcher had work. It is commonly near 100 while a dispatch is in flight, so
      look at its stall rate instead.
    formula: 100 * CPF_CPF_STAT_BUSY / (CPF_CPF_STAT_BUSY + CPF_CPF_STAT_IDLE)
    peak: "100"
    rocprof_compute: {cdna: 5.1.0}
  cpf.stall_rate:
    unit: "%"
    description: >-
      Share of the fetcher's busy cycles in which it could not advance. High means that packets arrive slowly, which
      matters for short kernels.
    formula: 100 * CPF_CPF_STAT_STALL / CPF_CPF_STAT_BUSY
    rocprof_compute: {cdna: 5.1.1}
  cpf.l2_utilization:
    unit: "%"
    description: >-
      Share of cycles in which the fetcher's link to L2 had work. High means that reading packets takes much of the
      launch.
    formula: 100 * CPF_CPF_TCIU_BUSY / (CPF_CPF_TCIU_BUSY + CPF_CPF_TCIU_IDLE)
    peak: "100"
    rocprof_compute: {cdna: 5.1.2}
  cpf.l2_stall_rate:
    unit: "%"
    description: >-
      Share of the busy cycles of the fetcher's link to L2 in which it was held up. High means that other traffic
      delays packet reads.
    formula: 100 * CPF_CPF_TCIU_STALL / CPF_CPF_TCIU_BUSY
    rocprof_compute: {cdna: 5.1.3}
  cpf.translation_stall_rate:
    unit: "%"
    description: >-
      Share of the fetcher's busy cycles spent waiting for an address translation. High means that the queue's pages
      miss in the TLB.
    formula: 100 * CPF_CMP_UTCL1_STALL_ON_TRANSLATION / CPF_CPF_STAT_BUSY
    rocprof_compute: {cdna: 5.1.4}
  cpc.utilization:
    unit: "%"
    description: >-
      Share of cycles in which the compute engine of the command processor had work. It is commonly near 100 while a
      dispatch is in flight.
    formula: 100 * CPC_CPC_STAT_BUSY / (CPC_CPC_STAT_BUSY + CPC_CPC_STAT_IDLE)
    peak: "100"
    rocprof_compute: {gfx908 gfx90a cdna3: 5.2.0, gfx950: 5.2.3}
  cpc.stall_rate:
    unit: "%"
    description: >-
      Share of the compute engine's busy cycles in which it could not advance. High for a short kernel means that the
      launch, not the kernel, sets the pace.
    formula: 100 * CPC_CPC_STAT_STALL / CPC_CPC_STAT_BUSY
    rocprof_compute: {gfx908 gfx90a cdna3: 5.2.1, gfx950: 5.2.4}
  cpc.decode_share:
    unit: "%"
    description: >-
      Share of the compute engine's busy cycles spent decoding packets. High means that the kernel is short beside the
      commands around it.
    formula: 100 * CPC_ME1_BUSY_FOR_PACKET_DECODE / CPC_CPC_STAT_BUSY
    rocprof_compute: {gfx908 gfx90a cdna3: 5.2.2, gfx950: 5.2.5}
  cpc.dispatch_share:
    unit: "%"
    description: >-
      Share of the compute engine's busy cycles spent handing work to the workgroup managers. It grows with the part of
      the window that the kernel fills.
    formula: 100 * CPC_ME1_DC0_SPI_BUSY / CPC_CPC_STAT_BUSY
    rocprof_compute: {gfx908 gfx90a cdna3: 5.2.3, gfx950: 5.2.6}
  cpc.l2_utilization:
    unit: "%"
    description: >-
      Share of cycles in which the compute engine's link to L2 had work. High means that its own reads and writes, such
      as signals, take much of the launch.
    formula: 100 * CPC_CPC_TCIU_BUSY / (CPC_CPC_TCIU_BUSY + CPC_CPC_TCIU_IDLE)
    peak: "100"
    rocprof_compute: {gfx908 gfx90a cdna3: 5.2.4, gfx950: 5.2.7}
  cpc.translation_stall_rate:
    unit: "%"
    description: >-
      Share of the compute engine's busy cycles spent waiting for an address translation. High means that the pages it
      touches miss in the TLB.
    formula: 100 * CPC_UTCL1_STALL_ON_TRANSLATION / CPC_CPC_STAT_BUSY
    rocprof_compute: {gfx908 gfx90a cdna3: 5.2.5, gfx950: 5.2.8}
  cpc.utcl2_utilization:
    unit: "%"
    description: >-
      Share of cycles in which the compute engine's link to the second-level TLB had work. High means many first-level
      misses.
    formula: 100 * CPC_CPC_UTCL2IU_BUSY / (CPC_CPC_UTCL2IU_BUSY + CPC_CPC_UTCL2IU_IDLE)
    peak: "100"
    rocprof_compute: {gfx908 gfx90a cdna3: 5.2.6, gfx950: 5.2.9}
  cpc.sync_fifo_full_rate:
    unit: "%"
    description: >-
      How often the queue of synchronization requests was full, per hundred cycles in which it held any. High means
      that those requests back up.
    formula: 100 * CPC_SYNC_FIFO_FULL / CPC_SYNC_WRREQ_FIFO_BUSY
    rocprof_compute: {gfx950: 5.2.0}
  cpc.sync_bus_stall_rate:
    unit: "%"
    description: >-
      Share of the busy cycles of the synchronization bus (CANE) in which it refused a request. High means that
      synchronization delays the launch.
    formula: 100 * CPC_CANE_STALL / CPC_CANE_BUSY
    rocprof_compute: {gfx950: 5.2.1}
  cpc.dispatcher_utilization:
    unit: "%"
    description: >-
      Workgroups that the dispatch controller (ADC) sent, per hundred of its busy cycles. Low means that it mostly
      waits for room on the compute units.
    formula: 100 * CPC_TG_SEND / CPC_GD_BUSY
    peak: "100"
    rocprof_compute: {gfx950: 5.2.2}
