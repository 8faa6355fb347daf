//! Changes parts of a value, with no need to parse the result.

use std::{fmt, ops::Range};

use crate::{
    Value,
    compact::{Document, Node},
};

/// A copy of a value that is being changed from its start to its end.
pub struct Editor<'a> {
    original: Value<'a>,
    text: String,
    /// For each change: where it ends in the original, and where in the copy.
    ends: Vec<(usize, usize)>,
    /// The objects and arrays that have been replaced, and whose inner values are gone.
    flattened: Vec<Value<'a>>,
}

/// A value that owns its text.
pub struct Edited {
    text: String,
    nodes: Vec<Node>,
}

impl<'a> Editor<'a> {
    /// Changes must come in the order of the text. One that does not is ignored.
    pub fn new(original: Value<'a>) -> Self {
        Self {
            original,
            text: String::with_capacity(original.json().len()),
            ends: Vec::new(),
            flattened: Vec::new(),
        }
    }

    /// Puts `json`, which is one string, number or null, in the place of a value of the original.
    pub fn replace(&mut self, value: Value<'a>, json: &str) {
        if value.nodes().len() > 1 {
            self.flattened.push(value);
        }
        self.change(value.bytes_in(self.original), json);
    }

    /// Removes these bytes of the original's text, which are whole characters within one string.
    pub fn cut(&mut self, bytes: Range<usize>) {
        self.change(bytes, "");
    }

    fn change(&mut self, bytes: Range<usize>, new: &str) {
        if let Some(kept) = self.original.json().get(self.copied()..bytes.start) {
            self.text.push_str(kept);
            self.text.push_str(new);
            self.ends.push((bytes.end, self.text.len()));
        }
    }

    fn copied(&self) -> usize {
        self.ends.last().map_or(0, |&(in_original, _)| in_original)
    }

    /// How many changes end by this offset of the original. The count starts from `at_least`.
    fn count_before(&self, offset: usize, mut at_least: usize) -> usize {
        while self
            .ends
            .get(at_least)
            .is_some_and(|&(end, _)| end <= offset)
        {
            at_least += 1;
        }
        at_least
    }

    /// Where an offset of the original is in the copy, if so many changes come before it.
    fn moved(&self, offset: usize, changes: usize) -> u32 {
        let (old, new) = self.ends[..changes].last().unwrap_or(&(0, 0));
        (new + (offset - old)) as u32
    }

    /// The value with its changes.
    pub fn finish(mut self) -> Edited {
        let rest = self.original.json().get(self.copied()..);
        self.text.push_str(rest.unwrap_or_default());
        let mut nodes = self.original.nodes().to_vec();
        for gone in &self.flattened {
            flatten(&mut nodes, gone.span());
        }
        // Nodes come in the order of their starts, so the changes before each are counted on from the last.
        let (top, mut before_start) = (self.original.span().start, 0);
        for node in &mut nodes {
            let [start, end] = [node.start, node.end].map(|offset| offset as usize - top);
            before_start = self.count_before(start, before_start);
            let before_end = self.count_before(end, before_start);
            (node.start, node.end) = (self.moved(start, before_start), self.moved(end, before_end));
        }
        Edited {
            nodes,
            text: self.text,
        }
    }
}

/// Removes the nodes inside the one that has this span.
fn flatten(nodes: &mut Vec<Node>, span: Range<usize>) {
    let Ok(at) = nodes.binary_search_by_key(&span.start, |node| node.start as usize) else {
        return;
    };
    let inner = nodes[at].inner;
    for around in nodes[..=at]
        .iter_mut()
        .filter(|it| it.end as usize >= span.end)
    {
        around.inner -= inner;
    }
    nodes.drain(at + 1..=at + inner as usize);
}

impl Edited {
    /// The value, for reading.
    pub fn value(&self) -> Value<'_> {
        Value::root(Document {
            text: &self.text,
            nodes: &self.nodes,
        })
    }

    /// Its JSON.
    pub fn into_json(self) -> String {
        self.text
    }
}

impl fmt::Debug for Edited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Parser;

    #[test]
    fn an_edited_value_reads_as_its_text_would() {
        let mut parser = Parser::default();
        let reply = br#"[0, {"a": "one two", "b": {"c": [1, "x"]}, "d": [{"e": 1}], "f": true}]"#;
        let object = parser
            .parse(reply)
            .unwrap()
            .items()
            .unwrap()
            .nth(1)
            .unwrap();
        let [b] = object.fields(["b"]).unwrap();
        let [c] = b.required().unwrap().fields(["c"]).unwrap();
        let mut editor = Editor::new(object);
        editor.cut(9..13);
        for (item, new) in c
            .required()
            .unwrap()
            .items()
            .unwrap()
            .zip(["null", "\"yz\""])
        {
            editor.replace(item, new);
        }
        editor.replace(
            object.member("d").unwrap().items().unwrap().next().unwrap(),
            "2",
        );
        let edited = editor.finish();

        let members = edited.value().members();
        let members: Vec<_> = members
            .map(|(name, it)| format!("{name}={}", it.json()))
            .collect();
        assert_eq!(
            members,
            [r#"a="one""#, r#"b={"c":[null,"yz"]}"#, "d=[2]", "f=true"]
        );
        assert_eq!(
            edited.into_json(),
            r#"{"a":"one","b":{"c":[null,"yz"]},"d":[2],"f":true}"#
        );
    }
}
