# Its block limits are not published, so its counters can be reported on but not sampled.
architectures:
  gfx1250:
    counters:
      CHA:
        CHA_BUSY: 0
        CHA_CYCLE: 15
      CHC:
        CHC_REQ_READ: 11
        CHC_REQ_READ_32B: 12
        CHC_REQ_READ_64B: 13
        CHC_REQ_READ_128B: 14
        CHC_REQ_READ_256B: 15
      CPC:
        CPC_ME1_BUSY_FOR_PACKET_DECODE: 13
        CPC_CPC_STAT_BUSY: 25
        CPC_CPC_STAT_IDLE: 26
        CPC_CPC_STAT_STALL: 27
        CPC_CPC_TCIU_BUSY: 28
        CPC_CPC_TCIU_IDLE: 29
        CPC_CPC_UTCL2IU_BUSY: 30
        CPC_CPC_UTCL2IU_IDLE: 31
        CPC_ME1_DC0_SPI_BUSY: 33
      CPF:
        CPF_CPF_STAT_BUSY: 24
      GL1A:
        GL1A_BUSY: 0
        GL1A_CYCLE: 77
      GL1C:
        GL1C_GL2_REQ_READ_LEVEL: 10
        GL1C_GL2_REQ_WRITE_LEVEL: 19
      GLARBC:
        GLARBC_CYCLE: 0
        GLARBC_BUSY: 1
      GRBM:
        GRBM_COUNT: 0
        GRBM_GUI_ACTIVE: 2
        GRBM_CPC_BUSY: 30
      GRBMA:
        GRBMA_COUNT: 0
        GRBMA_SPI_BUSY: 9
      GRBMH:
        GRBMH_COUNT: 0
        GRBMH_SPI_BUSY: 9
      SPI:
        SPI_RA_REQ_NO_ALLOC: 144
      SQ:
        SQ_CYCLES: 2
        SQ_BUSY_CYCLES: 3
        SQ_WAVES: 4
        SQ_ITEMS: 7
        SQ_WAVE_CYCLES: 32
        SQ_INSTS_SENDMSG: 70
        SQ_INSTS_VEC32_VALU_WMMA: 237
        SQ_VALU_WMMA_FLOP_FP32: 288
        SQ_VALU_WMMA_FLOP_FP16: 290
        SQ_VALU_WMMA_FLOP_BF16: 291
        SQ_VALU_WMMA_FLOP_FP8: 292
        SQ_VALU_WMMA_FLOP_FP6: 293
        SQ_VALU_WMMA_FLOP_FP4: 294
        SQ_VALU_WMMA_FLOP_I8: 295
        SQ_VALU_WMMA_FLOP_F6F4: 297
        SQ_INST_CYCLES_VALU_WMMA: 359
        SQC_ICACHE_REQ: 641
        SQC_ICACHE_HITS: 642
        SQC_ICACHE_MISSES: 643
        SQC_ICACHE_MISSES_DUPLICATE: 644
