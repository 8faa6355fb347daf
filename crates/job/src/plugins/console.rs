use paysluice_flow::Sink;
use paysluice_schema::Schema;
use paysluice_sinks::{Console, ConsoleOptions};

use super::{
    DATASOURCE_ID, SinkContext,
    numbers::{ANY_INT, milliseconds},
};
use crate::{error::Result, options::Options};

pub(super) fn build(
    options: &mut Options,
    input: &Schema,
    context: &SinkContext,
) -> Result<Box<dyn Sink>> {
    let mut console = ConsoleOptions::default();
    options.fill("log.print.data", &mut console.print_data)?;
    let delay = milliseconds(options, "log.print.delay.ms", ANY_INT)?;
    console.row_delay = delay.unwrap_or(console.row_delay);
    options.ignore(&["save_mode", DATASOURCE_ID]);
    options.finish()?;
    context.prints_rows.update(|any| any || console.print_data);
    Ok(Box::new(Console::new(input, console)))
}
