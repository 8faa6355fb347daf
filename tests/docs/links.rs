//! Links between pages.

use std::path::Path;

use super::pages::{Page, ROOT};

/// The anchor that a code host gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |letter: char| letter.is_alphanumeric() || "-_ ".contains(letter);
    let kept = heading.replace(|letter| !is_kept(letter), "");
    kept.to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                file => page.path.with_file_name(file),
            };
            let has_heading = || {
                let headings = Page::read(&target).headings;
                headings.iter().any(|heading| anchor(heading) == fragment)
            };
            let exists = Path::new(ROOT).join(&target).exists();
            if !(exists && (fragment.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let links = Page::read("README.md").links;
    for page in Page::all().iter().filter(|it| it.path.starts_with("docs")) {
        let is_linked = links.iter().any(|link| page.path == Path::new(link));
        assert!(is_linked, "{}", page.path.display());
    }
}
