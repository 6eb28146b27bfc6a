# Vega 20: MI50, MI60. Its blocks are those of gfx908.
architectures:
  gfx906:
    blocks: {GRBM: 2, SQ: 8, TA: 2, TCC: 4, TCP: 4}
    companions: [cycles]
    witness: SQ_WAVES
    counters:
      GRBM:
        GRBM_COUNT: 0
        GRBM_GUI_ACTIVE: 2
      SQ:
        SQ_WAVES: 4
        SQ_INSTS_VALU: 26
        SQ_INSTS_VMEM_WR: 27
        SQ_INSTS_VMEM_RD: 28
        SQ_INSTS_SALU: 30
        SQ_INSTS_SMEM: 31
        SQ_INSTS_FLAT: 32
        SQ_INSTS_FLAT_LDS_ONLY: 33
        SQ_INSTS_LDS: 34
        SQ_INSTS_GDS: 35
        SQ_WAIT_INST_LDS: 63
        SQ_ACTIVE_INST_VALU: 71
        SQ_INST_CYCLES_SALU: 84
        SQ_THREAD_CYCLES_VALU: 85
        SQ_LDS_BANK_CONFLICT: 93
      TA:
        TA_TA_BUSY: 15
        TA_FLAT_READ_WAVEFRONTS: 101
        TA_FLAT_WRITE_WAVEFRONTS: 102
      TCC:
        TCC_HIT: 20
        TCC_MISS: 22
        TCC_EA_WRREQ: 29
        TCC_EA_WRREQ_64B: 30
        TCC_EA_WRREQ_STALL: 33
        TCC_EA_RDREQ: 41
        TCC_EA_RDREQ_32B: 42
        TCC_EA1_WRREQ: 256
        TCC_EA1_WRREQ_64B: 257
        TCC_EA1_WRREQ_STALL: 260
        TCC_EA1_RDREQ: 267
        TCC_EA1_RDREQ_32B: 268
      TCP:
        TCP_TCP_TA_DATA_STALL_CYCLES: 6
