//! Copies the tokens of validated JSON without the white space between them, noting where each value lies.

/// Short tokens are copied as one block of this size, which is much quicker than a copy of their own size.
const BLOCK: usize = 32;

/// Where a value or a key lies in the compact text. Nodes stand in the order of their first bytes.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub(crate) start: u32,
    pub(crate) end: u32,
    /// The number of nodes inside this one, at any depth.
    pub(crate) inner: u32,
}

/// Compact text and its nodes.
#[derive(Clone, Copy)]
pub(crate) struct Document<'a> {
    pub(crate) text: &'a str,
    pub(crate) nodes: &'a [Node],
}

#[derive(Default)]
pub(crate) struct Compactor {
    text: Vec<u8>,
    nodes: Vec<Node>,
    open: Vec<usize>,
}

impl Compactor {
    /// `tokens` holds the offset of each token in `input`, which simd-json keeps below 4 GiB.
    pub(crate) fn compact(&mut self, input: &[u8], tokens: &[u32]) -> Option<Document<'_>> {
        let Self { text, nodes, open } = self;
        nodes.clear();
        open.clear();
        if text.len() < input.len() + BLOCK {
            text.resize(input.len() + BLOCK, 0);
        }
        let text = text.as_mut_slice();

        let mut length = 0;
        for (index, &at) in tokens.iter().enumerate() {
            let rest = input.get(at as usize..)?;
            let first = *rest.first()?;
            let start = length;
            *text.get_mut(start)? = first;
            length += 1;
            match first {
                b',' | b':' => {}
                b'{' | b'[' => {
                    open.push(nodes.len());
                    nodes.push(Node {
                        start: start as u32,
                        end: 0,
                        inner: 0,
                    });
                }
                b'}' | b']' => {
                    let (container, inner) = nodes.get_mut(open.pop()?..)?.split_first_mut()?;
                    container.end = length as u32;
                    container.inner = inner.len() as u32;
                }
                _ => {
                    let room = tokens
                        .get(index + 1)
                        .map_or(rest.len(), |next| (next - at) as usize);
                    let token = rest.get(..room)?.trim_ascii_end();
                    length = start + token.len();
                    match rest.first_chunk::<BLOCK>() {
                        Some(block) if token.len() <= BLOCK => {
                            *text.get_mut(start..)?.first_chunk_mut()? = *block;
                        }
                        _ => text.get_mut(start..length)?.copy_from_slice(token),
                    }
                    nodes.push(Node {
                        start: start as u32,
                        end: length as u32,
                        inner: 0,
                    });
                }
            }
        }
        Some(Document {
            text: str::from_utf8(text.get(..length)?).ok()?,
            nodes,
        })
    }
}
