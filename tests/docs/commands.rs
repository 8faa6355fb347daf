//! Every command that the manual or `--help` shows.

use std::{collections::BTreeSet, thread};

use paysluice_sim::Scenario;

use super::{
    pages::Page,
    script::{self, Line},
    stage,
};
use crate::support::Sandbox;

/// The programs whose commands are not run here, and why.
const NOT_RUN: [(&str, &str); 5] = [
    ("cargo", "it builds the project or runs these tests"),
    (
        "curl",
        "the simulator's own tests call the endpoints that steer it",
    ),
    (
        "docker",
        "it needs an engine, and the manual says that it is untried",
    ),
    (
        "pip",
        "it builds the project; `cargo xtask dist` tries the wheel",
    ),
    (
        "mkdir",
        "the stage creates the folders that a command names",
    ),
];
const AT_ONCE: usize = 6;

/// What `paysluice COMMAND --help` prints.
struct Help {
    command: Vec<String>,
    text: String,
}

impl Help {
    /// The help of this command and of all below it.
    fn tree(sandbox: &Sandbox, command: Vec<String>) -> Vec<Self> {
        let call = sandbox.paysluice(&command.join(" ")).arg("--help");
        let text = call.succeeds().stdout;
        let help = Self { command, text };
        let mut tree = Vec::new();
        for line in help.section("Commands:") {
            let name = line.split_whitespace().next().unwrap();
            if name != "help" {
                let child = [&help.command[..], &[name.to_owned()]].concat();
                tree.extend(Self::tree(sandbox, child));
            }
        }
        tree.push(help);
        tree
    }

    fn section(&self, title: &str) -> Vec<&str> {
        let lines = self.text.lines().skip_while(|line| *line != title).skip(1);
        lines.take_while(|line| !line.is_empty()).collect()
    }

    fn examples(&self) -> Vec<Line> {
        let examples = script::parse(&self.section("Examples:"));
        assert!(!examples.is_empty(), "{:?} has no example", self.command);
        examples
    }

    /// Whether these words call this command, and it takes `--set`.
    fn takes_set_in(&self, words: &[String]) -> bool {
        words.starts_with(&self.command) && self.text.contains("--set <")
    }
}

#[test]
fn every_command_in_the_manual_and_in_the_help_works() {
    let helps = Help::tree(&Sandbox::new(Scenario::default()), Vec::new());
    let blocks = Page::all().into_iter().flat_map(|page| page.blocks);
    let mut lines: BTreeSet<_> = blocks.flat_map(|it| script::lines_of(&it)).collect();
    lines.extend(helps.iter().flat_map(Help::examples));
    for (program, reason) in NOT_RUN {
        let before = lines.len();
        lines.retain(|line| line.words[0] != program || line.words.contains(&"&&".into()));
        assert!(
            lines.len() < before,
            "nothing needs the exception for {program}: {reason}"
        );
    }

    let takes_set = |words: &[String]| helps.iter().any(|help| help.takes_set_in(words));
    for group in Vec::from_iter(lines).chunks(AT_ONCE) {
        thread::scope(|scope| {
            for line in group {
                // A failure then names its command.
                let thread = thread::Builder::new().name(line.words.join(" "));
                thread
                    .spawn_scoped(scope, move || stage::run(line, takes_set))
                    .unwrap();
            }
        });
    }
}

#[test]
fn the_guides_sample_reports_come_from_the_demo() {
    let sandbox = Sandbox::new(Scenario::default());
    let november = "report paysluice-demo/demo.db --month 2025-11";
    let commands = ["demo", november, &format!("{november} --by payout")];
    let outputs = commands.map(|command| sandbox.paysluice(command).succeeds().stdout);
    let printed = outputs.concat();
    for guide in ["first-copy", "close-a-month"] {
        let samples = Page::read(format!("docs/guides/{guide}.md")).code("text");
        assert!(!samples.is_empty(), "{guide} has no sample");
        for sample in samples {
            let is_printed = without_time_of_day(&printed).contains(&without_time_of_day(&sample));
            assert!(is_printed, "{sample}\nis not in:\n{printed}");
        }
    }
}

/// The demo's clock runs, so its times depend on how fast the machine is.
fn without_time_of_day(text: &str) -> String {
    let lines = text
        .lines()
        .map(|line| line.split_once("T12:").map_or(line, |(start, _)| start));
    lines.collect()
}
