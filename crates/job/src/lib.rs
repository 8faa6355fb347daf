//! Turns a SeaTunnel job file into a typed, wired job.
