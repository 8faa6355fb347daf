use std::time::Duration;

use paysluice_flow::{InvalidOption, Sink};
use paysluice_schema::Schema;
use paysluice_sinks::{Console, ConsoleOptions};

use super::{DATASOURCE_ID, SinkContext};
use crate::{error::Result, options::Options};

pub(super) fn build(
    options: &mut Options,
    input: &Schema,
    context: &SinkContext,
) -> Result<Box<dyn Sink>> {
    const DELAY: &str = "log.print.delay.ms";
    let mut console = ConsoleOptions::default();
    options.fill("log.print.data", &mut console.print_data)?;
    options.set(DELAY, |millis| {
        let millis = InvalidOption::check_range(DELAY, millis, 0..=i32::MAX as u64)?;
        console.row_delay = Duration::from_millis(millis);
        Ok(())
    })?;
    options.ignore(&["save_mode", DATASOURCE_ID]);
    options.finish()?;
    context.prints_rows.update(|any| any || console.print_data);
    Ok(Box::new(Console::new(input, console)))
}
