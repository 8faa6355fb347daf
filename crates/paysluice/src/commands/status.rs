//! `paysluice status`.

use paysluice_flow::Error;
use paysluice_mirror::Status;

use crate::{Context, flags::SyncedDatabase};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: SyncedDatabase,
    /// Whether to print aligned columns or one JSON object.
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let address = args.database.address()?;
    let status = Status::read_of(&address, args.database.account());
    let status = context.attend(status).await?;
    let text = match args.format {
        Format::Table => status.to_table(),
        Format::Json => serde_json::to_string(&status).map_err(Error::failed)? + "\n",
    };
    context.print(text).await
}
