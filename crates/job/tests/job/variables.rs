use std::fs;

use paysluice_job::{Job, Variables};
use tempfile::TempDir;

use crate::STRIPE;

/// What `${V}` gives, seen as the job's name.
fn value(environment: &[(&str, &str)], argument: &str) -> Result<String, String> {
    let base = [
        ("STRIPE_SECRET_KEY", "sk_test_example"),
        ("url", "http://127.0.0.1:9"),
    ];
    let mut variables = Variables::from_map(base.iter().chain(environment).copied());
    let text =
        format!("env {{ job.name = ${{V}} }}, source {{ {STRIPE} }} }}, sink {{ Console {{}} }}");
    let job = variables
        .define(argument)
        .and_then(|()| Job::parse("job.conf", &text, &variables));
    job.map(|job| job.name().to_owned())
        .map_err(|error| error.to_string())
}

#[test]
fn a_file_variable_gives_the_files_text_less_its_line_end() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("value");
    fs::write(&path, "\u{feff}from file\r\n").unwrap();
    let file = path.to_str().unwrap();

    assert_eq!(
        value(&[("V_FILE", file), ("V", "")], "").unwrap(),
        "from file"
    );
    assert_eq!(
        value(&[("V", "x")], &format!("V_FILE={file}")).unwrap(),
        "from file"
    );
    assert_eq!(value(&[("V_FILE", file)], "V=a=b").unwrap(), "a=b");
    let both = value(&[("V_FILE", file), ("V", "x")], "").unwrap_err();
    assert!(both.contains("both `V` and `V_FILE` are set"), "{both}");

    for (content, expected) in [
        ("\n".to_owned(), "unset or empty"),
        ("x".repeat(65_537), "64 KiB"),
    ] {
        fs::write(&path, content).unwrap();
        assert!(
            value(&[("V_FILE", file)], "")
                .unwrap_err()
                .contains(expected)
        );
    }
}

#[test]
fn a_secret_in_the_place_of_its_path_is_not_shown() {
    let message = value(&[("V_FILE", "hush")], "").unwrap_err();
    assert!(message.contains("cannot read the file that `V_FILE` names"));
    assert!(!message.contains("hush"), "{message}");
    assert!(!format!("{:?}", Variables::from_map([("V", "hush")])).contains("hush"));
}

#[test]
fn wrong_definitions_are_refused() {
    for (argument, expected) in [
        ("V=a,hush", "-i takes NAME=VALUE"),
        ("=hush", "-i takes NAME=VALUE"),
        ("V=hush,V=b", "-i defines `V` twice"),
        ("table_name=hush", "-i cannot define `table_name`"),
        ("V=", "`V` is unset or empty"),
    ] {
        let message = value(&[("V", "hush")], argument).unwrap_err();
        assert!(
            message.contains(expected) && !message.contains("hush"),
            "{message}"
        );
    }
}

#[test]
fn a_job_file_that_cannot_be_read_is_refused_with_the_cause() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("job.conf");
    let message = || {
        Job::load(&path, &Variables::default())
            .unwrap_err()
            .to_string()
    };
    assert!(message().contains("job.conf: cannot read the job file: No such file"));
    assert!(message().ends_with("; check the path"));
    let error = Job::load(&path, &Variables::default()).unwrap_err();
    let cause = std::error::Error::source(&error).unwrap();
    let cause = cause.downcast_ref::<std::io::Error>().unwrap();
    assert_eq!(cause.kind(), std::io::ErrorKind::NotFound);
    fs::write(&path, b"\xff\xfea\0").unwrap();
    assert!(message().ends_with("save it as UTF-8"));
    fs::write(&path, " ".repeat((1 << 20) + 1)).unwrap();
    assert!(message().ends_with("limit of 1024 KiB"));
}
