//! The top level of a job, and the plugin that each block names.

use crate::{
    coerce::Located,
    error::{Error, Result},
    limits,
    names::{closest, listed, shown, suggestion},
    options::Options,
    syntax::PLUGIN_NAME,
    tree::{Node, Object, Value},
};

/// A plugin's builder, with the options for it.
pub(crate) struct Block<B> {
    pub(crate) build: B,
    pub(crate) options: Options,
}

/// Takes a top-level block. Other keys are variables, but a misspelt block must not pass for one:
/// the job would run without it.
pub(crate) fn top_level(root: &mut Object, name: &str) -> Result<Option<Node>> {
    if let Some(entry) = root.shift_remove(name) {
        return Ok(Some(entry.node).filter(|node| !matches!(node.value, Value::Null)));
    }
    let typo = root.iter().find(|(key, entry)| {
        matches!(entry.node.value, Value::Object(_) | Value::List(_))
            && closest(key, [name]).is_some()
    });
    match typo {
        Some((key, entry)) => Err(entry.key.error(format!(
            "a job has no block {} (did you mean `{name}`?)",
            shown(key)
        ))),
        None => Ok(None),
    }
}

/// The blocks of `source`, `transform` or `sink`, in order.
pub(crate) fn section<B: Copy>(
    root: &mut Object,
    section: &str,
    plugins: &[(&'static str, B)],
) -> Result<Vec<Block<B>>> {
    let Some(node) = top_level(root, section)? else {
        return Ok(Vec::new());
    };
    let Value::List(blocks) = node.value else {
        return Err(node.at.error(format!(
            "`{section}` must be a list of blocks that each have a `{PLUGIN_NAME}`"
        )));
    };
    if let Some(surplus) = blocks.get(limits::PLUGINS) {
        return Err(surplus.at.error(format!(
            "`{section}` has more than the limit of {} plugins",
            limits::PLUGINS
        )));
    }
    let blocks = blocks.into_iter();
    blocks.map(|node| block(node, section, plugins)).collect()
}

/// Like [`section`], for one that must hold a plugin.
pub(crate) fn required_section<B: Copy>(
    root: &mut Object,
    name: &str,
    plugins: &[(&'static str, B)],
) -> Result<Vec<Block<B>>> {
    let blocks = section(root, name, plugins)?;
    if blocks.is_empty() {
        return Err(Error::new(format!(
            "the job has no {name}; add a `{name}` block with one of: {}",
            listed(plugins.iter().map(|(name, _)| name))
        )));
    }
    Ok(blocks)
}

fn block<B: Copy>(node: Node, section: &str, plugins: &[(&'static str, B)]) -> Result<Block<B>> {
    let mut options = Options::new("this plugin", node)?;
    let written: Located = options.require(PLUGIN_NAME)?;
    let names = || plugins.iter().map(|(name, _)| *name);
    let &(name, build) = plugins
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(&written.text))
        .ok_or_else(|| {
            written.at.error(format!(
                "there is no {section} plugin {}{}; the {section}s are: {}",
                written.at.show(&written.text),
                suggestion(&written.text, names()),
                listed(names()),
            ))
        })?;
    let options = options.for_plugin(name);
    Ok(Block { build, options })
}
