//! One message for the many lists that fail for one reason.
//!
//! It works on text, because a database remembers why a list was skipped as text.

use std::collections::BTreeSet;

/// What comes before and after the parts of a message that differ from one request to the next.
const REQUEST_ID: [&str; 2] = [" (request id ", ")"];
const ATTEMPTS: [&str; 2] = [", on the last of ", " attempts"];
const PERMISSIONS: [&str; 2] = ["the permission to read ", ", and "];

/// One message for two that quote an [`Error`](crate::Error) each, if they give the same reason.
///
/// It has the request id of the first, and names the missing permissions of both.
pub fn merge_messages(first: &str, second: &str) -> Option<String> {
    if reason(first) != reason(second) {
        return None;
    }
    let (Some([before, ours, after]), Some([_, theirs, _])) =
        (split(first, PERMISSIONS), split(second, PERMISSIONS))
    else {
        return Some(first.to_owned());
    };
    let permissions: BTreeSet<_> = ours.split(", ").chain(theirs.split(", ")).collect();
    let ([start, end], permissions) = (PERMISSIONS, Vec::from_iter(permissions).join(", "));
    Some([before, start, &permissions, end, after].concat())
}

fn reason(message: &str) -> String {
    let mut reason = message.to_owned();
    for marks in [REQUEST_ID, ATTEMPTS, PERMISSIONS] {
        if let Some([before, _, after]) = split(&reason, marks) {
            reason = [before, after].concat();
        }
    }
    reason
}

/// The text before, between and after two marks.
fn split<'a>(text: &'a str, [start, end]: [&str; 2]) -> Option<[&'a str; 3]> {
    let (before, rest) = text.split_once(start)?;
    let (between, after) = rest.split_once(end)?;
    Some([before, between, after])
}
