//! Each command's arguments, and the library calls that they lead to.

pub(crate) mod close;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod erase;
pub(crate) mod export;
pub(crate) mod export_ledger;
pub(crate) mod publish;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod sim;
pub(crate) mod status;
pub(crate) mod sync;
pub(crate) mod verify;
