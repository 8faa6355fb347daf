//! What `--keep-field` names.

use std::collections::BTreeSet;

use paysluice_paypal::Transaction;
use paysluice_stripe::Resource;

use crate::{
    error::{Error, Result},
    names::{closest, shown},
};

/// The fields with which most paths start, and in which a typo is therefore looked for.
const USUAL_STARTS: [&str; 3] = ["metadata", "payer_info", "transaction_info"];

/// The paths that a name stands for: itself, and those from which a column of that name is filled.
///
/// # Errors
/// If it starts with a typo for a field such as `metadata`, which would then lose its data. Any
/// other name may be a field that a provider has added.
pub fn field_paths(name: &str) -> Result<BTreeSet<String>> {
    if let Some((top, _)) = name.split_once('.')
        && let Some(meant) = closest(top, USUAL_STARTS).filter(|&meant| meant != top)
    {
        return Err(Error::new(format!(
            "--keep-field names no field {} (did you mean `{meant}`?)",
            shown(top)
        )));
    }
    let tables = Resource::with_tables().map(Resource::columns);
    let columns = tables
        .chain([Transaction::columns()])
        .flat_map(|it| it.definitions());
    // A column that is named as a top-level field stands only for that field.
    let nested = columns.filter(|it| it.name == name && !it.paths.contains(&name));
    let paths = nested
        .flat_map(|it| &it.paths)
        .flat_map(|path| path.split('+'));
    Ok(paths.chain([name]).map(str::to_owned).collect())
}
