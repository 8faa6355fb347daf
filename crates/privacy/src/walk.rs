//! One pass over a record, which replaces each personal value.

use paysluice_json::{Edited, Editor, Kind, Value};

use crate::{
    Harmless, PersonalData, Scrubber, Setting,
    harmless::{Declared, Fields, inside},
};

/// What is known of a place in a record.
#[derive(Clone, Copy)]
enum Place<'a> {
    Declared(&'a Fields),
    Undeclared,
    /// The merchant's own data, which cannot pass for a harmless object by naming a kind.
    Sealed,
}

pub(crate) struct Walk<'a, 'r> {
    scrubber: &'a Scrubber,
    harmless: &'a Harmless,
    editor: Editor<'r>,
    /// A buffer for each hash as JSON, which saves allocating one.
    hash: String,
    /// Whether any field is exempt. Only then are `path` and `objects` maintained.
    tracks_path: bool,
    /// The names that lead here, each after a dot.
    path: String,
    /// Where in `path` the objects start that lie around this place.
    objects: Vec<usize>,
}

impl<'a, 'r> Walk<'a, 'r> {
    pub(crate) fn through(
        record: Value<'r>,
        scrubber: &'a Scrubber,
        harmless: &'a Harmless,
        kind: &str,
    ) -> Edited {
        let settings = [&scrubber.setting, &scrubber.earlier];
        let mut walk = Self {
            scrubber,
            harmless,
            editor: Editor::new(record),
            hash: String::with_capacity(128),
            tracks_path: settings.iter().any(|it| !it.kept_fields.is_empty()),
            path: String::new(),
            objects: Vec::new(),
        };
        match record.kind() {
            Kind::Object => walk.object(record, walk.kind_of(record).unwrap_or(harmless.of(kind))),
            _ => walk.value(record, Place::Undeclared),
        }
        walk.editor.finish()
    }

    fn kind_of(&self, object: Value<'_>) -> Option<&'a Fields> {
        Some(self.harmless.of(&object.member("object")?.text().ok()?))
    }

    fn value(&mut self, value: Value<'r>, place: Place<'a>) {
        match (value.kind(), place) {
            (Kind::String, Place::Declared(fields)) if fields.here == Declared::Harmless => {}
            (Kind::String, _) | (Kind::Number, Place::Sealed) => self.personal(value),
            (Kind::Array, _) => {
                for item in value.items().into_iter().flatten() {
                    self.value(item, place);
                }
            }
            (Kind::Object, Place::Sealed) => self.members(value, place),
            (Kind::Object, _) => match self.kind_of(value) {
                Some(fields) => self.object(value, fields),
                None => self.members(value, place),
            },
            (Kind::Null | Kind::Bool | Kind::Number, _) => {}
        }
    }

    /// An object of a kind of its own, from whose top the exempt fields count.
    fn object(&mut self, object: Value<'r>, fields: &'a Fields) {
        self.objects
            .extend(self.tracks_path.then_some(self.path.len()));
        self.members(object, Place::Declared(fields));
        self.objects.pop();
    }

    fn members(&mut self, object: Value<'r>, place: Place<'a>) {
        for (name, value) in object.members() {
            if matches!(value.kind(), Kind::Null | Kind::Bool) {
                continue;
            }
            let outer = self.path.len();
            if self.tracks_path {
                self.path.extend([".", &name]);
            }
            let inner = match place {
                Place::Sealed => place,
                _ if self.harmless.seals(&name) => Place::Sealed,
                Place::Declared(fields) => {
                    inside(fields, &name).map_or(Place::Undeclared, Place::Declared)
                }
                Place::Undeclared => place,
            };
            match self.kind_beside(object, inner) {
                Some(fields) if value.kind() == Kind::Object => self.object(value, fields),
                _ => self.value(value, inner),
            }
            self.path.truncate(outer);
        }
    }

    /// The kind of a field that is declared to be like another one of `object`.
    fn kind_beside(&self, object: Value<'_>, place: Place<'a>) -> Option<&'a Fields> {
        match place {
            Place::Declared(&Fields {
                here: Declared::SameKindAs(name),
                ..
            }) => self.kind_of(object.member(name)?),
            _ => None,
        }
    }

    fn personal(&mut self, value: Value<'r>) {
        if self.treatment(&self.scrubber.setting) <= self.treatment(&self.scrubber.earlier) {
            return;
        }
        // A number has no hash that a reader could take for a number.
        let (Some(key), Ok(text)) = (self.scrubber.key(), value.text()) else {
            return self.editor.replace(value, "null");
        };
        self.hash.clear();
        self.hash.push('"');
        self.scrubber.push_hash(key, &text, &mut self.hash);
        self.hash.push('"');
        self.editor.replace(value, &self.hash);
    }

    fn treatment(&self, setting: &Setting) -> PersonalData {
        let paths = self
            .objects
            .iter()
            .filter_map(|&top| self.path.get(top + 1..));
        let treatments = paths.map(|path| setting.at(path));
        treatments.min().unwrap_or(setting.personal_data)
    }
}

#[cfg(test)]
mod tests {
    use paysluice_json::Parser;

    use super::*;
    use crate::HashKey;

    const DECLARED: &str = "[sealed] metadata dob
        [event] type data.previous_attributes=object
        [product] name prices.*.currency
        [customer] tags";

    fn scrubber(personal_data: PersonalData, kept: &[&str]) -> Scrubber {
        let setting = Setting {
            personal_data,
            kept_fields: kept.iter().map(|&it| it.to_owned()).collect(),
        };
        Scrubber::new(setting, Some(&HashKey::new("k"))).unwrap()
    }

    fn scrubbed(scrubber: &Scrubber, json: &str) -> String {
        let mut parser = Parser::default();
        let record = parser.parse(json.as_bytes()).unwrap();
        let left = scrubber.scrub(record, &Harmless::parse(DECLARED), "customer");
        left.into_json()
    }

    #[test]
    fn only_what_is_declared_for_an_objects_own_kind_stays() {
        // "P" is personal, and so is the number 7.
        for json in [
            r#"{"id":"c","name":"P","tags":["a","b"],"new":{"id":"P","n":1,"b":true}}"#,
            r#"{"tags":{"x":"P"},"dob":{"day":7},"x":{"object":"product","name":"a"}}"#,
            r#"{"metadata":{"object":"P","name":"P"}}"#,
            r#"{"object":"product","prices":{"eur":{"currency":"eur","note":"P"}}}"#,
            r#"{"object":"novel","id":"n","name":"P","tags":"P"}"#,
            r#"{"object":"event","type":"t","data":{"previous_attributes":{"name":"a","note":"P"},"object":{"object":"product"}}}"#,
            r#"{"object":"event","data":{"object":{"object":"customer"},"previous_attributes":{"name":"P"}}}"#,
        ] {
            let expected = json.replace("\"P\"", "null").replace('7', "null");
            assert_eq!(scrubbed(&Scrubber::dropping_all(), json), expected);
        }
        let disguised = r#"{"metadata":{"object":"product","name":"Ada"}}"#;
        assert!(!scrubbed(&Scrubber::dropping_all(), disguised).contains("Ada"));
    }

    #[test]
    fn a_kept_field_counts_from_the_top_of_each_object() {
        let json = r#"{"object":"event","data":{"object":{"object":"customer","metadata":{"a.b":"x","a":"P","a.bc":"P"},"y":{"metadata":{"a.b":"P"}}}}}"#;
        let left = scrubbed(&scrubber(PersonalData::Drop, &["metadata.a.b"]), json);
        assert_eq!(left, json.replace("\"P\"", "null"));
    }

    #[test]
    fn scrubbing_in_two_steps_gives_what_one_would() {
        let json = r#"{"name":" Ada ","email":"a@b.c","phone":"","dob":{"day":7}}"#;
        let first = scrubber(PersonalData::Hash, &["email"]);
        let second = scrubber(PersonalData::Hash, &[]);
        let key = HashKey::new("k");
        let expected = format!(
            r#"{{"name":"{}","email":"{}","phone":"","dob":{{"day":null}}}}"#,
            key.hash("ada"),
            key.hash("a@b.c")
        );
        assert_eq!(scrubbed(&second, json), expected);
        let halfway = scrubbed(&first, json);
        assert_eq!(scrubbed(&second.after(first.setting), &halfway), expected);
    }
}
