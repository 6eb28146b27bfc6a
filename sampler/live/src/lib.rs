//! Following running captures: the terminal view and Prometheus metrics.
#![forbid(unsafe_code)]
