use std::{collections::HashMap, env, ffi::OsString, fmt, path::Path};

use crate::{
    error::{Error, Position, Result},
    limits,
    names::shown,
    placeholders,
    tree::Node,
};

/// The values that a job's `${NAME}` can take: `-i` definitions first, then the environment.
///
/// In both, `NAME_FILE` may give the path of a file that holds the value. An empty value counts as
/// none.
#[derive(Clone, Default)]
pub struct Variables {
    defined: HashMap<OsString, OsString>,
    environment: HashMap<OsString, OsString>,
}

impl Variables {
    /// The environment of this process.
    pub fn from_process() -> Self {
        Self::from_map(env::vars_os())
    }

    /// An environment of these names and values.
    pub fn from_map(
        environment: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        Self {
            defined: HashMap::new(),
            environment: environment
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }
    }

    /// Takes one `-i` argument: `NAME=VALUE`, or several with commas between them.
    ///
    /// # Errors
    /// If an item is not `NAME=VALUE`, or its name is already defined or belongs to the sinks.
    pub fn define(&mut self, argument: &str) -> Result<(), Error> {
        for item in split_items(argument) {
            let (name, value) = item
                .split_once('=')
                .map(|(name, value)| (name.trim(), value))
                .filter(|(name, _)| !name.is_empty())
                .ok_or_else(|| {
                    Error::new(
                        "-i takes NAME=VALUE; a value with a comma needs double quotes that reach paysluice, as in -i 'NAME=\"a,b\"'",
                    )
                })?;
            if placeholders::table_fact(name).is_some() {
                return Err(Error::new(format!(
                    "-i cannot define `{name}`, which sinks fill in; choose another name"
                )));
            }
            if self.defined.insert(name.into(), value.into()).is_some() {
                return Err(Error::new(format!("-i defines {} twice", shown(name))));
            }
        }
        Ok(())
    }

    pub(crate) fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(&OsString::from(name))
    }

    /// Whether the variable or its `_FILE` is set. No file is read: a pipe can be read only once.
    pub(crate) fn is_set(&self, name: &str) -> bool {
        let names = [name.to_owned(), format!("{name}_FILE")].map(OsString::from);
        let value = |name| self.defined.get(name).or(self.environment.get(name));
        names.iter().filter_map(value).any(|text| !text.is_empty())
    }

    /// The file that the variable's `_FILE` names.
    pub(crate) fn file(&self, name: &str) -> Option<&Path> {
        let name = OsString::from(format!("{name}_FILE"));
        match self.defined.get(&name) {
            Some(path) => Some(unquote(path.to_str()?).as_ref()),
            None => self.environment.get(&name).map(Path::new),
        }
    }

    /// The variables that have a `_FILE`.
    pub(crate) fn names_with_files(&self) -> impl Iterator<Item = &str> {
        let names = self.defined.keys().chain(self.environment.keys());
        names.filter_map(|name| name.to_str()?.strip_suffix("_FILE"))
    }

    /// A variable of the environment alone, such as the `AWS_*` and `PG*` ones. `-i` cannot set
    /// those.
    pub(crate) fn environment(&self, name: &str) -> Option<String> {
        let value = self.environment.get(&OsString::from(name))?;
        Some(value.to_string_lossy().into_owned())
    }

    /// The variable as text.
    pub(crate) fn text(&self, name: &str, at: Position) -> Result<Option<String>> {
        let text = if self.is_defined(name) || self.is_defined(&format!("{name}_FILE")) {
            look_up(&self.defined, name, unquote, at)?
        } else {
            look_up(&self.environment, name, |text| text, at)?
        };
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// The list that `-i NAME=[a,b]` defines, and its length as written.
    pub(crate) fn list(&self, name: &str, at: Position) -> Option<(Vec<Node>, usize)> {
        let text = self.defined.get(&OsString::from(name))?.to_str()?;
        Some((list(text, at)?, text.len()))
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}

/// The variable's value, or else the text of its `_FILE`. `clean` is applied to a value or a path.
fn look_up(
    values: &HashMap<OsString, OsString>,
    name: &str,
    clean: fn(&str) -> &str,
    at: Position,
) -> Result<Option<String>> {
    let get = |name: &str| match values.get(&OsString::from(name)).map(|v| v.to_str()) {
        Some(None) => Err(at.error(format!("the variable {} is not UTF-8", shown(name)))),
        text => Ok(text.flatten().map(clean).filter(|text| !text.is_empty())),
    };
    let file_variable = format!("{name}_FILE");
    match (get(name)?, get(&file_variable)?) {
        (value, None) => Ok(value.map(str::to_owned)),
        (Some(_), Some(_)) => Err(at.error(format!(
            "both {} and {} are set; unset one",
            shown(name),
            shown(&file_variable)
        ))),
        // The path stays out of the message: it is the secret itself if the two were mixed up.
        (None, Some(path)) => match limits::read_text(Path::new(path), limits::VARIABLE_BYTES) {
            Ok(text) => {
                let text = text.trim_start_matches('\u{feff}');
                Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()))
            }
            Err(cause) => {
                let (name, advice) = (shown(&file_variable), limits::advice_on(&cause));
                let message = format!("cannot read the file that {name} names: {cause}{advice}");
                Err(at.error(message).caused_by(cause))
            }
        },
    }
}

/// Reads text of the form `[a,b]`.
pub(crate) fn list(text: &str, at: Position) -> Option<Vec<Node>> {
    let items = split_items(text.strip_prefix('[')?.strip_suffix(']')?);
    Some(items.map(|item| Node::text(at, unquote(item))).collect())
}

/// Splits at the commas outside `"…"` and `[…]`.
fn split_items(text: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut depth) = (false, 0_usize);
    text.split(move |c| {
        match c {
            '"' => quoted = !quoted,
            '[' if !quoted => depth += 1,
            ']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && !quoted && depth == 0
    })
    .map(str::trim)
    .filter(|item| !item.is_empty())
}

fn unquote(text: &str) -> &str {
    text.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(text)
}
