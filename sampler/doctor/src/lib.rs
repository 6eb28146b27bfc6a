//! What this machine can do, and how to mend what it can't.
#![forbid(unsafe_code)]
