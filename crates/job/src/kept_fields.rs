//! What `--keep-field` names.

use std::collections::BTreeSet;

use paysluice_paypal::Transaction;
use paysluice_stripe::Resource;

/// The paths that a name stands for: itself, and those from which a column of that name is filled.
pub fn field_paths(name: &str) -> BTreeSet<String> {
    let tables = Resource::with_tables().map(Resource::columns);
    let columns = tables
        .chain([Transaction::columns()])
        .flat_map(|it| it.definitions());
    // A column that is named as a top-level field stands only for that field.
    let nested = columns.filter(|it| it.name == name && !it.paths.contains(&name));
    let paths = nested
        .flat_map(|it| &it.paths)
        .flat_map(|path| path.split('+'));
    paths.chain([name]).map(str::to_owned).collect()
}
