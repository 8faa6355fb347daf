//! Which block reads which: `plugin_output` and `plugin_input`.

use std::collections::HashSet;

use crate::{
    coerce::Located,
    error::{Error, Position, Result},
    names::{listed, shown, suggestion},
    options::Options,
};

/// The names that a block reads and yields.
pub(crate) struct Ports {
    at: Position,
    inputs: Vec<Located>,
    output: Option<Located>,
}

impl Ports {
    pub(crate) fn of_source(options: &mut Options) -> Result<Self> {
        Ok(Self {
            at: options.at(),
            inputs: Vec::new(),
            output: options.get_any(&["plugin_output", "result_table_name"])?,
        })
    }

    pub(crate) fn of_sink(options: &mut Options) -> Result<Self> {
        let inputs = options.get_any(&["plugin_input", "source_table_name"])?;
        Ok(Self {
            at: options.at(),
            inputs: inputs.unwrap_or_default(),
            output: None,
        })
    }

    pub(crate) fn of_transform(options: &mut Options) -> Result<Self> {
        Ok(Self {
            inputs: Self::of_sink(options)?.inputs,
            ..Self::of_source(options)?
        })
    }

    fn name(&self) -> Option<&str> {
        self.output.as_ref().map(|name| name.text.as_str())
    }
}

/// Sources and then transforms are numbered in the job's order; the inputs here are those numbers.
pub(crate) struct Wiring {
    /// Each transform's number and inputs, after those of the transforms that it reads.
    pub(crate) transforms: Vec<(usize, Vec<usize>)>,
    /// Each sink's inputs.
    pub(crate) sinks: Vec<Vec<usize>>,
}

impl Wiring {
    /// The sources and transforms whose rows reach these inputs, the inputs included.
    pub(crate) fn upstream_of(&self, inputs: &[usize]) -> HashSet<usize> {
        let mut upstream: HashSet<_> = inputs.iter().copied().collect();
        for (number, inputs) in self.transforms.iter().rev() {
            if upstream.contains(number) {
                upstream.extend(inputs);
            }
        }
        upstream
    }

    /// Whether any block reads this source or transform.
    fn is_read(&self, number: usize) -> bool {
        let of_transforms = self.transforms.iter().map(|(_, inputs)| inputs);
        of_transforms
            .chain(&self.sinks)
            .any(|inputs| inputs.contains(&number))
    }
}

pub(crate) fn wire(sources: &[Ports], transforms: &[Ports], sinks: &[Ports]) -> Result<Wiring> {
    match (sources, transforms, sinks) {
        ([source], [] | [_], [sink]) => chain(source, transforms.first(), sink),
        _ => graph(sources, transforms, sinks),
    }
}

/// One source, at most one transform and one sink, where names are optional.
fn chain(source: &Ports, transform: Option<&Ports>, sink: &Ports) -> Result<Wiring> {
    let inputs_or = |reader: &Ports, producers: &[&Ports], default| match reader.inputs[..] {
        [] => Ok(vec![default]),
        _ => inputs(reader, producers),
    };
    let Some(transform) = transform else {
        return Ok(Wiring {
            transforms: Vec::new(),
            sinks: vec![inputs_or(sink, &[source], 0)?],
        });
    };
    // To SeaTunnel, no name is a name too: a sink without one reads the last output without one.
    let default = usize::from(source.output.is_some() || transform.output.is_none());
    let transform_inputs = inputs_or(transform, &[source], 0)?;
    let sink_inputs = inputs_or(sink, &[source, transform], default)?;
    if !sink_inputs.contains(&1) {
        tracing::warn!(
            "the sink reads the source, so the transform has no effect; to use it, give the sink's `plugin_input` the name of the transform's `plugin_output`"
        );
    }
    Ok(Wiring {
        transforms: vec![(1, transform_inputs)],
        sinks: vec![sink_inputs],
    })
}

fn graph(sources: &[Ports], transforms: &[Ports], sinks: &[Ports]) -> Result<Wiring> {
    const BECAUSE: &str = "since the job has several sources, transforms or sinks";
    let producers: Vec<&Ports> = sources.iter().chain(transforms).collect();
    let mut names = HashSet::new();
    let mut outputs = Vec::new();
    for producer in &producers {
        let Some(output) = &producer.output else {
            let message = format!("this block needs a `plugin_output`, {BECAUSE}");
            return Err(producer.at.error(message));
        };
        if !names.insert(&output.text) {
            let name = shown(&output.text);
            let message = format!("another block's `plugin_output` is also {name}; rename one");
            return Err(output.at.error(message));
        }
        outputs.push(output);
    }
    let inputs_of = |readers: &[Ports]| -> Result<Vec<_>> {
        let of_one = |reader: &Ports| match reader.inputs[..] {
            [] => Err(reader
                .at
                .error(format!("this block needs a `plugin_input`, {BECAUSE}"))),
            _ => inputs(reader, &producers),
        };
        readers.iter().map(of_one).collect()
    };
    let transforms = in_order(sources.len(), inputs_of(transforms)?).map_err(|stuck| {
        producers[stuck].at.error(
            "this transform's input leads round a cycle of transforms; check each `plugin_input`",
        )
    })?;
    let sinks = inputs_of(sinks)?;
    let wiring = Wiring { transforms, sinks };
    match (0..).zip(outputs).find(|(n, _)| !wiring.is_read(*n)) {
        Some((_, output)) => Err(output.at.error(format!(
            "nothing reads {}; name it in a `plugin_input`, or remove this block",
            shown(&output.text)
        ))),
        None => Ok(wiring),
    }
}

/// Orders the transforms so that each follows what it reads, or names one that cannot.
fn in_order(sources: usize, inputs: Vec<Vec<usize>>) -> Result<Vec<(usize, Vec<usize>)>, usize> {
    let mut waiting: Vec<(usize, Vec<usize>)> = (sources..).zip(inputs).collect();
    let mut ready: HashSet<usize> = (0..sources).collect();
    let mut ordered = Vec::new();
    while let Some(&(first, _)) = waiting.first() {
        let next = waiting
            .iter()
            .position(|(_, inputs)| inputs.iter().all(|input| ready.contains(input)))
            .ok_or(first)?;
        ready.insert(waiting[next].0);
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

/// The numbers of the producers that a block names. If two have one name, which only a chain
/// allows, it reads the later.
fn inputs(reader: &Ports, producers: &[&Ports]) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for input in &reader.inputs {
        let producer = producers
            .iter()
            .rposition(|producer| producer.name() == Some(&input.text))
            .ok_or_else(|| unknown_input(input, producers))?;
        if found.contains(&producer) {
            return Err(input.at.error(format!(
                "`plugin_input` names {} twice, which would repeat its rows",
                shown(&input.text)
            )));
        }
        found.push(producer);
    }
    Ok(found)
}

fn unknown_input(input: &Located, producers: &[&Ports]) -> Error {
    let names = || producers.iter().filter_map(|producer| producer.name());
    let next_step = match names().next() {
        None => "set that `plugin_output` on the block that it should read".to_owned(),
        Some(_) => format!("it can read: {}", listed(names().map(shown))),
    };
    input.at.error(format!(
        "`plugin_input` names {}, which is no `plugin_output`{}; {next_step}",
        shown(&input.text),
        suggestion(&input.text, names()),
    ))
}
