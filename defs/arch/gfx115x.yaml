# RDNA 3.5. The SQG block's limit is not published, so its counters can be reported on but not sampled.
architectures:
  gfx115:
    blocks: {CPC: 2, GCEA: 2, GL1A: 4, GL1C: 4, GL2A: 4, GL2C: 4, GRBM: 2, SPI: 6, SQ: 8, TA: 2, TCP: 4, TD: 2}
    companions: [cycles]
    witness: SQ_WAVES
    counters:
      GL2C:
        GL2C_HIT: 42
        GL2C_MISS: 43
        GL2C_MC_WRREQ: 83
        GL2C_EA_WRREQ_64B: 85
        GL2C_MC_WRREQ_STALL: 88
        GL2C_MC_RDREQ: 96
        GL2C_EA_RDREQ_32B: 99
        GL2C_EA_RDREQ_64B: 100
        GL2C_EA_RDREQ_96B: 101
        GL2C_EA_RDREQ_128B: 102
      GRBM:
        GRBM_COUNT: 0
        GRBM_GUI_ACTIVE: 2
      SQ:
        SQ_ACCUM_PREV: 1
        SQ_BUSY_CYCLES: 3
        SQ_WAVES: 4
        SQ_WAVE_CYCLES: 24
        SQ_INSTS_FLAT: 56
        SQ_INSTS_LDS: 57
        SQ_INSTS_SALU: 58
        SQ_INSTS_SMEM: 59
        SQ_INSTS_VALU: 62
        SQ_INSTS_TEX_LOAD: 66
        SQ_INSTS_TEX_STORE: 67
        SQ_INSTS_WAVE32: 70
        SQ_INSTS_WAVE32_LDS: 72
        SQ_INSTS_WAVE32_VALU: 73
        SQ_WAVE32_INSTS: 82
        SQ_WAVE64_INSTS: 83
        SQ_INSTS_DUAL_VALU_WAVE32: 178
        SQC_LDS_BANK_CONFLICT: 256
        SQC_LDS_IDX_ACTIVE: 261
      SQG:
        SQG_WAVES_INITIAL_PREFETCH: 10
        SQG_WAVES_RESTORED: 12
        SQG_WAVES_SAVED: 13
        SQG_CYCLES: 15
        SQG_BUSY_CYCLES: 16
        SQG_MSG: 18
        SQG_WAVES: 20
        SQG_ITEMS: 24
        SQG_REFCLKS: 33
      TA:
        TA_TA_BUSY: 15
      TD:
        TD_TD_BUSY: 1
        TD_INPUT_BUSY: 2
        TD_SAMPLER_LERP_BUSY: 3
        TD_SAMPLER_OUT_BUSY: 4
        TD_NOFILTER_BUSY: 5
        TD_RAY_TRACING_BVH4_BUSY: 6
        TD_TA_DATA_STALL: 40
        TD_TC_STALL: 41
        TD_TC_RAM_STALL: 42
        TD_LDS_STALL: 43
