use std::{fmt, mem};

use simd_json::{Buffers, ErrorType, INPUT_PADDING, Tape};

use crate::{Error, Problem, Value, compact::Compactor, mask};

/// The deepest nesting of objects and arrays that is accepted.
pub const MAX_DEPTH: usize = 128;

/// Working memory for parsing. Keep one and use it again: it allocates only to grow.
pub struct Parser {
    /// simd-json unescapes in place, so it gets a copy.
    scratch: Vec<u8>,
    buffers: Buffers,
    tape: Tape<'static>,
    compactor: Compactor,
}

impl Default for Parser {
    fn default() -> Self {
        Self {
            scratch: Vec::new(),
            buffers: Buffers::with_max_depth(0, MAX_DEPTH),
            tape: Tape(Vec::new()),
            compactor: Compactor::default(),
        }
    }
}

impl Parser {
    /// Validates all of `input`, which must be one JSON value.
    ///
    /// # Errors
    /// If it is not, or is nested beyond [`MAX_DEPTH`].
    pub fn parse(&mut self, input: &[u8]) -> Result<Value<'_>, Error> {
        self.validate(input, |_| ())
            .or_else(|_| self.validate(input, mask::hide_what_simd_json_refuses))?;
        let document = self
            .compactor
            .compact(input, self.buffers.structural_indexes());
        Ok(Value::root(document.ok_or(Problem::Syntax)?))
    }

    fn validate(&mut self, input: &[u8], adjust: impl FnOnce(&mut [u8])) -> Result<(), Problem> {
        self.scratch.clear();
        self.scratch.reserve(input.len() + INPUT_PADDING);
        self.scratch.extend_from_slice(input);
        adjust(&mut self.scratch);
        self.scratch.resize(input.len() + INPUT_PADDING, b' ');

        let mut tape = mem::replace(&mut self.tape, Tape(Vec::new())).reset();
        let outcome = simd_json::fill_tape_padded(
            &mut self.scratch,
            input.len(),
            &mut self.buffers,
            &mut tape,
        );
        self.tape = tape.reset();
        outcome.map_err(|error| match error.error() {
            ErrorType::DepthLimitExceeded => Problem::TooDeep,
            _ => Problem::Syntax,
        })
    }
}

impl fmt::Debug for Parser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parser").finish_non_exhaustive()
    }
}
