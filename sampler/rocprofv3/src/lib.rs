//! rocprofv3's command line, input files and output files.
#![forbid(unsafe_code)]
