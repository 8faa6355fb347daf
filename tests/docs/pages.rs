//! The manual's pages, parsed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::sorted;

pub(super) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[derive(Default)]
pub(super) struct Page {
    /// From the root of the repository.
    pub(super) path: PathBuf,
    pub(super) headings: Vec<String>,
    pub(super) links: Vec<String>,
    pub(super) blocks: Vec<Block>,
    pub(super) rows: Vec<Row>,
}

/// A block of code.
pub(super) struct Block {
    pub(super) language: String,
    pub(super) text: String,
}

/// A row in the body of a table.
pub(super) struct Row {
    /// The heading that it stands under.
    pub(super) heading: String,
    pub(super) cells: Vec<String>,
}

impl Page {
    pub(super) fn all() -> Vec<Self> {
        let mut paths = pages_below(Path::new("docs"));
        paths.extend(["README.md".into(), "CHANGELOG.md".into()]);
        sorted(paths).into_iter().map(Self::read).collect()
    }

    pub(super) fn read(path: impl Into<PathBuf>) -> Self {
        let mut page = Self {
            path: path.into(),
            ..Self::default()
        };
        let source = fs::read_to_string(Path::new(ROOT).join(&page.path)).unwrap();
        let (mut text, mut language, mut cells) = (String::new(), String::new(), Vec::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Text(more) | Event::Code(more) => text.push_str(&more),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text.clear(),
                Event::Start(Tag::TableRow) => cells.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(language) => language.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::TableCell) => cells.push(text.clone()),
                Event::End(TagEnd::TableRow) => page.rows.push(Row {
                    heading: page.headings.last().unwrap().clone(),
                    cells: cells.clone(),
                }),
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    language: language.clone(),
                    text: text.clone(),
                }),
                _ => {}
            }
        }
        page
    }

    /// The text of its blocks in this language.
    pub(super) fn code(&self, language: &str) -> Vec<String> {
        let blocks = self.blocks.iter().filter(|it| it.language == language);
        blocks.map(|block| block.text.clone()).collect()
    }
}

/// The Markdown files at any depth below `folder`. All paths are from the root of the repository.
fn pages_below(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join(folder)).unwrap() {
        let entry = entry.unwrap();
        let path = folder.join(entry.file_name());
        if entry.path().is_dir() {
            pages.extend(pages_below(&path));
        } else if path.extension() == Some("md".as_ref()) {
            pages.push(path);
        }
    }
    pages
}

/// The text of every page's blocks in this language, of which there must be some.
#[track_caller]
pub(super) fn code(language: &str) -> Vec<String> {
    let pages = Page::all();
    let blocks: Vec<_> = pages.iter().flat_map(|page| page.code(language)).collect();
    assert!(!blocks.is_empty(), "no page has a block of {language}");
    blocks
}
