//! The CPU time of a process and all that it started, from Linux's /proc.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result};

/// The unit of /proc's times, which is the same on every common architecture.
const TICKS_PER_SECOND: f64 = 100.0;

struct Process {
    parent: u32,
    /// User and system time, its own and that of the children which it has waited for.
    ticks: u64,
}

/// Descendants that have exited count too, since their time goes to the parent that waits for them.
pub(crate) fn of_family(root: u32) -> Result<f64> {
    loop {
        let members = family(root)?;
        let processes = members.iter().filter_map(|&id| process(id));
        let ticks: u64 = processes.map(|process| process.ticks).sum();
        // One that exited meanwhile may have been counted twice, or not at all.
        if family(root)? == members {
            return Ok(ticks as f64 / TICKS_PER_SECOND);
        }
    }
}

fn family(root: u32) -> Result<BTreeSet<u32>> {
    let entries = fs::read_dir("/proc").context("a server's CPU time needs Linux's /proc")?;
    let ids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parents = ids.filter_map(|id| Some((id, process(id)?.parent)));
    let parents: Vec<(u32, u32)> = parents.collect();
    let (mut members, mut unvisited) = (BTreeSet::new(), vec![root]);
    while let Some(member) = unvisited.pop() {
        members.insert(member);
        let children = parents.iter().filter(|(_, parent)| *parent == member);
        unvisited.extend(children.map(|(id, _)| id));
    }
    Ok(members)
}

/// None if it is gone. The fields are those of proc_pid_stat(5).
fn process(id: u32) -> Option<Process> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    // The name comes before these, and may hold spaces and brackets.
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let times = fields.get(11..15)?.iter();
    Some(Process {
        parent: fields[1].parse().ok()?,
        ticks: times.filter_map(|time| time.parse::<u64>().ok()).sum(),
    })
}
