//! `paysluice doctor`.

use paysluice_doctor::{self as doctor, Checkup};
use paysluice_flow::Error;
use paysluice_job::{Destination, Variables, trial_sink};

use crate::{
    Context,
    flags::{ConnectedFlag, NamespaceFlags, SetFlags},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also check that this file, S3 object or database can be written. It is not changed.
    #[arg(short, long, value_name = "DEST")]
    out: Option<String>,
    #[command(flatten)]
    namespace: NamespaceFlags,
    #[command(flatten)]
    connected: ConnectedFlag,
    #[command(flatten)]
    set: SetFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (clients, variables) = (args.set.clients()?, Variables::from_process());
    let connected = args.connected.resolve()?;
    if connected.is_some() {
        clients.check_connected()?;
    }
    let out = args.out.as_deref().unwrap_or("-");
    // First, so that a wrong --out is refused before anything is sent.
    let destination = match Destination::parse(out, &args.namespace.resolve(), &variables)? {
        Destination::Stream("-") => None,
        Destination::Stream(out) => Some(doctor::sink(trial_sink(out, &variables)?).await),
        Destination::Database(address) => {
            let check = doctor::database(&address);
            Some(context.stop.unless_requested(check).await?)
        }
    };
    let checkup = Checkup::run(&clients, connected.as_ref(), destination);
    let checkup = context.stop.unless_requested(checkup).await?;
    context.print(checkup.to_string()).await?;
    checkup.verdict()
}
