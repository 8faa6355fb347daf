//! libpq's `.pgpass`: lines of `host:port:database:user:password`.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use secrecy::SecretString;

/// The password of the first line that matches. As in libpq, a missing file holds none.
pub(super) fn look_up(path: &Path, wanted: [&str; 4]) -> Option<SecretString> {
    if path.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        let path = path.display();
        tracing::warn!("{path} is not used, because others can access it; give it mode 0600");
        return None;
    }
    let text = fs::read_to_string(path).ok()?;
    text.lines().map(fields).find_map(|fields| {
        let matches = fields
            .iter()
            .zip(wanted)
            .all(|(own, wanted)| own == "*" || own == wanted);
        fields
            .into_iter()
            .nth(4)
            .filter(|_| matches)
            .map(Into::into)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
