//! From a job's values to its pipeline.

use std::collections::HashMap;

use paysluice_flow::{Layout, Output, Pipeline};
use paysluice_schema::Schema;

use crate::{
    Job, Variables,
    blocks::{Block, required_section, section, top_level},
    env::Env,
    error::{Position, Result},
    options::Options,
    plugins::{self, SINKS, SOURCES, SinkContext, SourceContext, TRANSFORMS},
    tree::Object,
    wiring::{Ports, wire},
};

/// The job is called `default_name` unless it has a `job.name`.
pub(crate) fn assemble(mut root: Object, default_name: &str, variables: &Variables) -> Result<Job> {
    let mut sources = required_section(&mut root, "source", SOURCES)?;
    let mut transforms = section(&mut root, "transform", TRANSFORMS)?;
    let mut sinks = required_section(&mut root, "sink", SINKS)?;
    let env = top_level(&mut root, "env")?.map(Env::read).transpose()?;
    let env = env.unwrap_or_default();
    let wiring = wire(
        &ports(&mut sources, Ports::of_source)?,
        &ports(&mut transforms, Ports::of_transform)?,
        &ports(&mut sinks, Ports::of_sink)?,
    )?;

    let mut pipeline = Pipeline::default();
    pipeline.limit(env.limit);
    let mut tables = Tables::default();

    let mut context = SourceContext::new(Layout::Contract, env.parallel);
    for (number, Block { build, options }) in sources.iter_mut().enumerate() {
        env.unshade(options)?;
        let source = build(options, &mut context)?;
        let schema = source.schema().clone();
        tables.0.insert(number, (schema, pipeline.source(source)));
    }

    for (number, inputs) in &wiring.transforms {
        let Block { build, options } = &mut transforms[number - sources.len()];
        let (input, outputs) = tables.union(inputs, options.at())?;
        plugins::common_to_transforms(options)?;
        let transform = build(options, &input)?;
        let schema = transform.schema().clone();
        // One that the sink bypasses is checked all the same, but must not be able to fail the run.
        let reads = if wiring.is_read(*number) {
            &outputs[..]
        } else {
            &[]
        };
        (tables.0).insert(*number, (schema, pipeline.transform(reads, transform)));
    }

    let context = SinkContext {
        variables,
        transactions: Default::default(),
        prints_rows: false.into(),
    };
    for (Block { build, options }, inputs) in sinks.iter_mut().zip(&wiring.sinks) {
        let (input, outputs) = tables.union(inputs, options.at())?;
        env.unshade(options)?;
        plugins::common_to_sinks(options, &input)?;
        pipeline.sink(&outputs, build(options, &input, &context)?);
    }
    Ok(Job {
        name: env.name.unwrap_or_else(|| default_name.to_owned()),
        pipeline,
        prints_rows: context.prints_rows.get(),
    })
}

fn ports<B>(
    blocks: &mut [Block<B>],
    read: fn(&mut Options) -> Result<Ports>,
) -> Result<Vec<Ports>> {
    let options = blocks.iter_mut().map(|block| &mut block.options);
    options.map(read).collect()
}

/// What the sources and transforms built so far yield, by their numbers in the wiring.
#[derive(Default)]
struct Tables(HashMap<usize, (Schema, Output)>);

impl Tables {
    /// The columns that a block reads from all of `inputs`, and the outputs that feed it.
    fn union(&self, inputs: &[usize], reader: Position) -> Result<(Schema, Vec<Output>)> {
        let tables = inputs.iter().filter_map(|number| self.0.get(number));
        let (schemas, outputs): (Vec<_>, _) = tables.cloned().unzip();
        match &schemas[..] {
            [first, rest @ ..] if rest.iter().all(|other| other.fields() == first.fields()) => {
                let repeating = schemas.iter().find(|schema| schema.rows_may_repeat());
                Ok((repeating.unwrap_or(first).clone(), outputs))
            }
            _ => Err(reader.error(
                "the outputs in this block's `plugin_input` have different columns; give each its own sink, or make them equal with transforms",
            )),
        }
    }
}
