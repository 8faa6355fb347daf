//! Job files as editors on Windows and macOS save them.

use std::fs;

use paysluice_job::Job;
use tempfile::TempDir;

use crate::idle_variables;

const HOCON: &str = r#"# Café
env {
  job.name = """two
lines"""
  parallelism = 1
}
source {
  Stripe {
    api_base_url = ${url}
    secret_key = ${STRIPE_SECRET_KEY}
  }
}
sink {
  LocalFile {
    path = "out"
  }
}
"#;

const JSON: &str = r#"{
  "env": {"job.name": "two\nlines", "café": 1},
  "source": [{"plugin_name": "Stripe", "secret_key": "sk_test_1", "api_base_url": "${url}"}],
  "sink": [{"plugin_name": "LocalFile", "path": "out"}]
}
"#;

const BOTH: [(&str, &str); 2] = [("job.conf", HOCON), ("job.json", JSON)];

type Save = fn(&str) -> Vec<u8>;

/// The job's name, or the message that refuses it.
fn load(file: &str, bytes: Vec<u8>) -> Result<String, String> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(file);
    fs::write(&path, bytes).unwrap();
    let job = Job::load(&path, &idle_variables()).map_err(|error| error.to_string())?;
    Ok(job.name().to_owned())
}

fn utf_16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_byte_order_mark_and_any_line_ends_give_the_same_job_and_positions() {
    let saves: [Save; 5] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.trim_end().into(),
    ];
    for save in saves {
        for (file, text) in BOTH {
            assert_eq!(load(file, save(text)).as_deref(), Ok("two\nlines"));
        }
        let message = load("job.conf", save(&HOCON.replace("path", "pth"))).unwrap_err();
        assert!(message.contains("job.conf:15:5: "), "{message}");
    }
}

#[test]
fn a_no_break_space_is_white_space_in_hocon_and_is_named_in_json() {
    let save = |text: &str| text.replace(' ', "\u{a0}").into();
    assert_eq!(load("job.conf", save(HOCON)).as_deref(), Ok("two\nlines"));
    let message = load("job.json", save(JSON)).unwrap_err();
    assert!(
        message.contains("2:1: this is a no-break space"),
        "{message}"
    );
}

#[test]
fn whatever_else_an_editor_leaves_is_refused_by_its_name() {
    let cases: [(Save, &str); 10] = [
        (
            |text| utf_16(&format!("\u{feff}{text}")),
            "line 1 is not UTF-8",
        ),
        (
            |text| utf_16(&text.replace("# Café\n", "").replace('é', "e")),
            "as UTF-16 does",
        ),
        // Windows-1252 has one byte for `é`.
        (
            |text| text.chars().map(|c| c as u8).collect(),
            "is not UTF-8; save it as UTF-8",
        ),
        (
            |text| text.replace(r#""out""#, "“out”").into(),
            "curly quote",
        ),
        (
            |text| text.replace(r#""out""#, "„out“").into(),
            "curly quote",
        ),
        (
            |text| text.replace(r#""out""#, "\"out”").into(),
            "curly quote",
        ),
        (
            |text| text.replace(r#""out""#, "\u{200b}\"out\"").into(),
            "invisible",
        ),
        (
            |text| format!("{{\\rtf1\\ansi {text}}}").into(),
            "rich text (RTF)",
        ),
        (|text| format!("{text}\u{1a}").into(), "Ctrl-Z"),
        (|text| format!("{}\u{1a}", text.trim_end()).into(), "Ctrl-Z"),
    ];
    for (save, cause) in cases {
        for (file, text) in BOTH {
            let message = load(file, save(text)).expect_err(cause);
            assert!(message.contains(cause), "{cause}: {message}");
        }
    }
}

#[test]
fn curly_quotes_are_plain_text_in_a_comment_and_inside_straight_ones() {
    let text = format!("# “a”\n{HOCON}env {{ job.name = \"“b”\" }}");
    assert_eq!(load("job.conf", text.into()).as_deref(), Ok("“b”"));
}
