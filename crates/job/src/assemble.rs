//! From a job's values to its pipeline.

use std::collections::{HashMap, HashSet};

use paysluice_flow::{Output, Pipeline};
use paysluice_schema::Schema;

use crate::{
    FilesInUse, Job, Variables,
    blocks::{Block, required_section, section, top_level},
    env::Env,
    error::{Position, Result},
    options::Options,
    plugins::{
        self, BuildTransform, SINKS, SOURCES, SinkContext, SourceContext, TRANSFORMS, stripe,
    },
    redaction::Redaction,
    tree::Object,
    wiring::{Ports, wire},
};

/// Builds each block's plugin and wires them together. The job is called `default_name` unless it
/// has a `job.name`.
pub(crate) fn assemble(
    mut root: Object,
    default_name: &str,
    variables: &Variables,
    in_use: &FilesInUse,
) -> Result<Job> {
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
    let mut unredacted = Outputs::default();

    let mut context = SourceContext::new(env.parallel);
    let mut with_secrets = HashSet::new();
    for (number, Block { build, options }) in sources.iter_mut().enumerate() {
        env.unshade(options)?;
        plugins::common_to_sources(options);
        let source = build(options, &mut context)?;
        let schema = source.schema().clone();
        unredacted
            .0
            .insert(number, (schema, pipeline.source(source)));
        if stripe::keeps_secrets_by_default(options) {
            with_secrets.insert(number);
        }
    }

    // A secret that a transform has moved can no longer be told by its key. So a console has a
    // branch of its own, which blanks secrets first and then runs copies of the transforms.
    let needs_redaction = |sink: &Options, inputs: &[usize]| {
        sink.owner() == "Console" && !wiring.upstream_of(inputs).is_disjoint(&with_secrets)
    };
    let (mut unredacted_inputs, mut redacted_inputs) = (Vec::new(), Vec::new());
    for (sink, inputs) in sinks.iter().zip(&wiring.sinks) {
        if needs_redaction(&sink.options, inputs) {
            redacted_inputs.extend(inputs);
        } else {
            unredacted_inputs.extend(inputs);
        }
    }
    let mut redacted = unredacted.clone();
    for number in wiring
        .upstream_of(&redacted_inputs)
        .intersection(&with_secrets)
    {
        if let Some((schema, output)) = redacted.0.get_mut(number) {
            *output = pipeline.transform(&[*output], Box::new(Redaction(schema.clone())));
        }
    }
    for (branch, inputs) in [
        (&mut unredacted, unredacted_inputs),
        (&mut redacted, redacted_inputs),
    ] {
        let wanted = wiring.upstream_of(&inputs);
        for (number, inputs) in &wiring.transforms {
            let block = &transforms[number - sources.len()];
            let built = branch.transform(block, inputs, wanted.contains(number), &mut pipeline)?;
            branch.0.insert(*number, built);
        }
    }

    let context = SinkContext {
        variables,
        in_use,
        transactions: Default::default(),
        prints_rows: false.into(),
    };
    for (Block { build, options }, inputs) in sinks.iter_mut().zip(&wiring.sinks) {
        let branch = if needs_redaction(options, inputs) {
            &redacted
        } else {
            &unredacted
        };
        let (input, outputs) = branch.union(inputs, options.at())?;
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

/// The columns and the output of each source and transform that has been built, by its number in
/// the wiring.
#[derive(Clone, Default)]
struct Outputs(HashMap<usize, (Schema, Output)>);

impl Outputs {
    /// Adds a transform to the pipeline. One that is not wanted is checked all the same, but gets
    /// no rows, so that it cannot fail the run.
    fn transform(
        &self,
        block: &Block<BuildTransform>,
        inputs: &[usize],
        is_wanted: bool,
        pipeline: &mut Pipeline,
    ) -> Result<(Schema, Output)> {
        let options = &mut block.options.clone();
        let (input, outputs) = self.union(inputs, options.at())?;
        plugins::common_to_transforms(options)?;
        let transform = (block.build)(options, &input)?;
        let reads = if is_wanted { &outputs[..] } else { &[] };
        let schema = transform.schema().clone();
        Ok((schema, pipeline.transform(reads, transform)))
    }

    /// The columns that a block reads from all of `inputs`, and the outputs that feed it.
    fn union(&self, inputs: &[usize], reader: Position) -> Result<(Schema, Vec<Output>)> {
        let found = inputs.iter().filter_map(|number| self.0.get(number));
        let (schemas, outputs): (Vec<_>, _) = found.cloned().unzip();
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
