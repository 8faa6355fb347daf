//! Finds the commands in a block of code.

use std::collections::BTreeMap;

use super::pages::Block;

/// What Airflow would fill in for one day.
const AIRFLOW_TEMPLATES: [(&str, &str); 3] = [
    (
        "{{ data_interval_start.isoformat() }}",
        "2026-03-01T00:00:00+00:00",
    ),
    (
        "{{ data_interval_end.isoformat() }}",
        "2026-03-02T00:00:00+00:00",
    ),
    ("{{ data_interval_start | ds }}", "2026-03-01"),
];

/// One line for a shell, with the variables that its block has set before it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Line {
    pub(super) words: Vec<String>,
    pub(super) variables: BTreeMap<String, String>,
}

/// The commands in a block. A language that is not known here could hide some, so it fails.
pub(super) fn lines_of(block: &Block) -> Vec<Line> {
    let text = block.text.replace("\\\n", "");
    let lines = text.lines();
    let script: Vec<String> = match block.language.as_str() {
        "sh" => lines.map(Into::into).collect(),
        "console" => lines
            .filter_map(|it| it.strip_prefix("$ "))
            .map(Into::into)
            .collect(),
        "crontab" => lines.map(from_crontab).collect(),
        "ini" => lines.filter_map(from_systemd).collect(),
        "python" => from_airflow(&text),
        "hocon" | "json" | "rust" | "sql" | "text" | "toml" => {
            let has_command = text
                .lines()
                .any(|it| it.trim_start().starts_with("paysluice "));
            assert!(!has_command, "commands belong in a block of sh:\n{text}");
            Vec::new()
        }
        other => panic!("cannot look for commands in a block of {other:?}:\n{text}"),
    };
    parse(&script)
}

pub(super) fn parse(script: &[impl AsRef<str>]) -> Vec<Line> {
    let (mut lines, mut variables) = (Vec::new(), BTreeMap::new());
    for text in script {
        let words = shlex::split(text.as_ref()).unwrap();
        match words.split_first() {
            None => {}
            Some((first, assignments)) if first == "export" => {
                for assignment in assignments {
                    let (name, value) = assignment.split_once('=').unwrap();
                    variables.insert(name.to_owned(), value.to_owned());
                }
            }
            Some(_) => lines.push(Line {
                words,
                variables: variables.clone(),
            }),
        }
    }
    lines
}

/// A crontab's line is a comment, an assignment, or five fields of time and a command.
fn from_crontab(line: &str) -> String {
    match line.splitn(6, ' ').nth(5) {
        _ if line.starts_with('#') => String::new(),
        Some(command) => command.to_owned(),
        None => format!("export {line}"),
    }
}

fn from_systemd(line: &str) -> Option<String> {
    match line.split_once('=')? {
        ("Environment", assignment) => Some(format!("export {assignment}")),
        (key, command) if key.starts_with("Exec") => Some(command.to_owned()),
        _ => None,
    }
}

/// The `env` and the `bash_command` of each `BashOperator`.
fn from_airflow(code: &str) -> Vec<String> {
    let mut script = Vec::new();
    for operator in code.split("BashOperator(").skip(1) {
        let argument = |name: &str| {
            let (_, rest) = operator.split_once(&format!(" {name}=")).unwrap();
            rest.split_once(",\n").unwrap().0
        };
        let variables: BTreeMap<String, String> = serde_json::from_str(argument("env")).unwrap();
        script.extend(
            variables
                .iter()
                .map(|(name, value)| format!("export {name}={value}")),
        );

        // Python joins adjacent strings.
        let strings = argument("bash_command").split('"').skip(1).step_by(2);
        let fill =
            |command: String, (template, value): (&str, &str)| command.replace(template, value);
        script.push(AIRFLOW_TEMPLATES.into_iter().fold(strings.collect(), fill));
    }
    assert!(!script.is_empty(), "no BashOperator in:\n{code}");
    script
}
