//! Which flag or command mends a problem. The libraries know no flags.

use paysluice_flow::{Error, ErrorKind};
use paysluice_mirror::Problem;
use paysluice_report::EARLIER_START;

use crate::stop::stopped;

/// The error with the step that the user should take, if there is one.
pub(crate) fn advised(error: paysluice_mirror::Error) -> Error {
    match error.problem() {
        Some(problem) => Error::new(error.kind(), format!("{error}; {}", advice(problem))),
        None if error.kind() == ErrorKind::Cancelled => stopped(),
        None => error.into(),
    }
}

fn advice(problem: Problem) -> &'static str {
    match problem {
        Problem::NoCredentials => {
            "set STRIPE_SECRET_KEY, or PAYPAL_CLIENT_ID and PAYPAL_CLIENT_SECRET, or try `paysluice demo`"
        }
        Problem::ProviderLeftOut => "name stripe too, or leave out --resources and --connected",
        Problem::NothingSynced => {
            "check the name, --schema and --prefix, or run `paysluice sync` first"
        }
        Problem::OtherAccount => {
            "use that account's, let this one in too with `sync --add-account`, or keep the two apart \
             with another database, --schema or --prefix"
        }
        Problem::OtherMode => {
            "use that mode's, or keep the two apart with another database, --schema or --prefix"
        }
        Problem::OtherApiVersion => {
            "leave that option out, or use another database, --schema or --prefix"
        }
        Problem::NoRoomForAccount => {
            "keep the accounts apart with --schema or --prefix, or drop that table, which the next sync fills anew"
        }
        Problem::UnknownAccount => {
            "`paysluice status --format json` lists those that --account can name"
        }
        Problem::TableDropped => "run `paysluice sync` to fill it again",
        Problem::RowsDiffer => "`paysluice verify --repair` mends that",
        Problem::StartTooLate => EARLIER_START,
        Problem::NoHashKey => {
            "set PAYSLUICE_HASH_KEY, or set PAYSLUICE_HASH_KEY_FILE to a file that holds it"
        }
        Problem::OtherHashKey => {
            "set PAYSLUICE_HASH_KEY to the key of the first sync, or if that is lost, sync once with \
             `--personal-data drop` and then with `--personal-data hash`"
        }
        Problem::NothingToExempt => {
            "add `--personal-data hash` or `--personal-data drop`, or leave out --keep-field"
        }
    }
}
