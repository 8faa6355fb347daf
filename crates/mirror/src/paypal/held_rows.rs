//! Rows that wait for the rest of their cell. A sale can put very many into one hour, and then
//! their text waits compressed.

use std::sync::Arc;

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Schema, Type};

use crate::{Error, select::Row};

/// As many as one of PayPal's windows can have, so that a usual sync compresses nothing.
const MOST_PLAIN_ROWS: usize = 10_000;

/// Some rows of one table, in the order in which they were added.
#[derive(Default)]
pub(super) struct HeldRows {
    blocks: Vec<Block>,
    len: usize,
}

pub(super) struct Block {
    schema: Schema,
    columns: Vec<HeldColumn>,
}

enum HeldColumn {
    Plain(Arc<Column>),
    /// A JSON array of the texts, in LZ4.
    Compressed(Vec<u8>),
}

impl HeldRows {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push(&mut self, rows: &Batch) -> Result<(), Error> {
        let first_plain = match self.len > MOST_PLAIN_ROWS {
            true => self.blocks.len(),
            false => 0,
        };
        let columns = rows.columns().iter().cloned().map(HeldColumn::Plain);
        self.blocks.push(Block {
            schema: rows.schema().clone(),
            columns: columns.collect(),
        });
        self.len += rows.len();
        if self.len > MOST_PLAIN_ROWS {
            for block in self.blocks.iter_mut().skip(first_plain) {
                block.compress()?;
            }
        }
        Ok(())
    }

    /// Visits each row, with its index among all.
    pub(super) fn for_each(&self, mut visit: impl FnMut(usize, Row<'_>)) -> Result<(), Error> {
        let mut indexes = 0..;
        for block in &self.blocks {
            for (row, index) in Row::all(&block.batch()?).zip(&mut indexes) {
                visit(index, row);
            }
        }
        Ok(())
    }

    pub(super) fn into_blocks(self) -> Vec<Block> {
        self.blocks
    }
}

impl Block {
    pub(super) fn batch(&self) -> Result<Batch, Error> {
        let mut columns = Vec::new();
        for (field, column) in self.schema.fields().iter().zip(&self.columns) {
            columns.push(match column {
                HeldColumn::Plain(column) => Arc::clone(column),
                HeldColumn::Compressed(bytes) => Arc::new(decompress(bytes, field.ty)?),
            });
        }
        Ok(Batch::new(self.schema.clone(), columns)?)
    }

    /// The cells of a column of times, which costs no decompression.
    pub(super) fn times(&self, column: &str) -> &[Option<Timestamp>] {
        let held = self.schema.position(column).map(|at| &self.columns[at]);
        match held {
            Some(HeldColumn::Plain(column)) if let Column::Timestamp(times) = &**column => times,
            _ => &[],
        }
    }

    fn compress(&mut self) -> Result<(), Error> {
        for held in &mut self.columns {
            if let HeldColumn::Plain(column) = held
                && let Column::Text(texts) | Column::Json(texts) = &**column
            {
                let bytes = lz4_flex::compress_prepend_size(&serde_json::to_vec(texts)?);
                // The copy gives back the room that was reserved for the worst case.
                *held = HeldColumn::Compressed(bytes.as_slice().to_vec());
            }
        }
        Ok(())
    }
}

fn decompress(bytes: &[u8], ty: Type) -> Result<Column, Error> {
    let json = lz4_flex::decompress_size_prepended(bytes).map_err(Error::failed)?;
    let texts = serde_json::from_slice(&json)?;
    Ok(match ty {
        Type::Json => Column::Json(texts),
        _ => Column::Text(texts),
    })
}
