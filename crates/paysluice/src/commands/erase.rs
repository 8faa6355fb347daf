//! `paysluice erase`.

use paysluice_flow::Error;
use paysluice_mirror::{Person, erase};

use crate::{
    Context,
    flags::{NamespaceFlags, without_settings},
    progress::{Status, watch},
    summary::rows,
    usage::invalid,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("person").required(true).multiple(true))]
pub(crate) struct Args {
    /// The database that a sync has filled: a path that ends in .db or .sqlite, or a postgres:// URL.
    db: String,
    #[command(flatten)]
    namespace: NamespaceFlags,
    /// The id of a Stripe customer. What was paid under their email with no customer, at either
    /// provider, is erased too. May be repeated.
    #[arg(long, value_name = "ID", group = "person")]
    customer: Vec<String>,
    /// An email, in any letter case. Everyone who has it is erased. May be repeated.
    #[arg(long, value_name = "ADDRESS", group = "person")]
    email: Vec<String>,
}

impl Args {
    /// No message quotes a value, since it names the person.
    fn people(&self) -> Result<Vec<Person>, Error> {
        let is_one_word =
            |text: &str| !text.is_empty() && !text.contains([' ', ',', ';', '<', ':']);
        let is_id = |text: &str| is_one_word(text) && !text.contains('@');
        if !self.customer.iter().all(|id| is_id(id.trim())) {
            return Err(invalid(
                "--customer takes one id, such as cus_123; repeat it for several, and give an email with --email",
            ));
        }
        let is_email =
            |text: &str| is_one_word(text) && text.trim_matches('@').matches('@').count() == 1;
        if !self.email.iter().all(|email| is_email(email.trim())) {
            return Err(invalid(
                "--email takes one address, such as ada@example.com; repeat it for several",
            ));
        }
        let customers = self.customer.iter().cloned().map(Person::Customer);
        Ok(customers
            .chain(self.email.iter().cloned().map(Person::Email))
            .collect())
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (address, people) = (args.namespace.address(&args.db)?, args.people()?);
    let work = erase(&address, &people, without_settings()?.hash_key()?);
    context.terminal.say(format_args!("Erasing in {address}"));
    let work = watch(work, || Some(Status::named("Searching")), &context.terminal);
    let changed = context.attend(work).await?;
    context.summary.add_written(&changed);

    let lines = changed
        .iter()
        .map(|(table, &count)| format!("Erased {} in {table}\n", rows(count)));
    match String::from_iter(lines) {
        none if none.is_empty() => {
            context
                .print("No stored row has personal data of theirs\n".to_owned())
                .await?
        }
        lines => context.print(lines).await?,
    }
    context
        .terminal
        .say("Syncs will keep their data out from now on");
    Ok(())
}
