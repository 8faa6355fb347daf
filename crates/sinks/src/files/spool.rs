//! Sorts rows into partitions on disk, so that any number of them takes one open file and one
//! encoder at a time, and each gets as few files as `batch_size` allows.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    mem,
    path::{Path, PathBuf},
};

use jiff::{Timestamp, civil::Date};
use paysluice_schema::{Decimal, Value};

/// Rows wait in memory until they take this much in all.
const BUFFER_BYTES: usize = 8 << 20;
const MOST_PARTITIONS: usize = 100_000;

#[derive(Default)]
pub(super) struct Spool {
    /// Each folder's position in `partitions`.
    numbers: BTreeMap<String, usize>,
    partitions: Vec<Partition>,
    /// The partitions with rows in memory, so that a spill need not visit the others.
    waiting: Vec<usize>,
    buffered_bytes: usize,
}

/// The rows of one partition: first those in its file, if it has one, then those in `buffer`.
#[derive(Default)]
pub(super) struct Partition {
    number: usize,
    has_file: bool,
    buffer: Vec<u8>,
}

impl Spool {
    pub(super) fn push(
        &mut self,
        folder: String,
        row: &[Value<'_>],
        scratch: &Path,
    ) -> io::Result<()> {
        let next = self.partitions.len();
        let number = *self.numbers.entry(folder).or_insert(next);
        if number >= MOST_PARTITIONS {
            return Err(io::Error::other(
                "`partition_by` gives more than 100,000 folders; \
                 partition by a column with fewer distinct values",
            ));
        }
        if number == next {
            self.partitions.push(Partition {
                number,
                ..Partition::default()
            });
        }
        let buffer = &mut self.partitions[number].buffer;
        if buffer.is_empty() {
            self.waiting.push(number);
        }
        self.buffered_bytes += encode_row(row, buffer);
        if self.buffered_bytes >= BUFFER_BYTES {
            self.buffered_bytes = 0;
            for number in self.waiting.drain(..) {
                self.partitions[number].spill(scratch)?;
            }
        }
        Ok(())
    }

    /// Hands over each partition, with its folder.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (String, Partition)> + use<> {
        let Self {
            numbers,
            mut partitions,
            ..
        } = mem::take(self);
        numbers.into_iter().filter_map(move |(folder, number)| {
            Some((folder, mem::take(partitions.get_mut(number)?)))
        })
    }
}

impl Partition {
    fn path(&self, scratch: &Path) -> PathBuf {
        scratch.join(format!(".rows-{}", self.number))
    }

    fn spill(&mut self, scratch: &Path) -> io::Result<()> {
        self.has_file = true;
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(self.path(scratch))?;
        file.write_all(&mem::take(&mut self.buffer))
    }

    /// Hands out the rows in the order in which they came.
    pub(super) fn replay(
        self,
        scratch: &Path,
        mut take: impl FnMut(&[Value<'_>]) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.has_file {
            let path = self.path(scratch);
            let file = BufReader::with_capacity(64 << 10, File::open(&path)?);
            fs::remove_file(path)?;
            read_rows(file, &mut take)?;
        }
        read_rows(self.buffer.as_slice(), &mut take)
    }
}

/// Appends the row's length and its cells, and tells how many bytes that took.
fn encode_row(row: &[Value<'_>], out: &mut Vec<u8>) -> usize {
    const PREFIX: usize = size_of::<usize>();
    let start = out.len();
    out.extend([0; PREFIX]);
    for &cell in row {
        let mut put = |tag: u8, head: &[u8], tail: &[u8]| {
            out.push(tag);
            out.extend_from_slice(head);
            out.extend_from_slice(tail);
        };
        match cell {
            Value::Null => put(b'n', &[], &[]),
            Value::Text(text) => put(b's', &text.len().to_ne_bytes(), text.as_bytes()),
            Value::Json(json) => put(b'j', &json.len().to_ne_bytes(), json.as_bytes()),
            Value::Bool(value) => put(b'b', &[value.into()], &[]),
            Value::Int(value) => put(b'i', &value.to_ne_bytes(), &[]),
            Value::Float(value) => put(b'f', &value.to_ne_bytes(), &[]),
            Value::Decimal(value) => put(b'm', &value.unscaled().to_ne_bytes(), &[]),
            Value::Timestamp(time) => put(b't', &time.as_nanosecond().to_ne_bytes(), &[]),
            Value::Date(day) => {
                let month_and_day = [day.month() as u8, day.day() as u8];
                put(b'd', &day.year().to_ne_bytes(), &month_and_day);
            }
        }
    }
    let length = out.len() - start;
    out[start..][..PREFIX].copy_from_slice(&(length - PREFIX).to_ne_bytes());
    length
}

fn read_rows(
    mut input: impl BufRead,
    take: &mut impl FnMut(&[Value<'_>]) -> io::Result<()>,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    while !input.fill_buf()?.is_empty() {
        let mut length = [0; size_of::<usize>()];
        input.read_exact(&mut length)?;
        bytes.resize(usize::from_ne_bytes(length), 0);
        input.read_exact(&mut bytes)?;
        let mut rest = bytes.as_slice();
        let mut row = Vec::new();
        while !rest.is_empty() {
            row.push(decode_cell(&mut rest).ok_or(io::ErrorKind::InvalidData)?);
        }
        take(&row)?;
    }
    Ok(())
}

fn decode_cell<'a>(rest: &mut &'a [u8]) -> Option<Value<'a>> {
    fn next<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
        rest.split_off(..N)?.try_into().ok()
    }
    fn text<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
        let length = usize::from_ne_bytes(next(rest)?);
        str::from_utf8(rest.split_off(..length)?).ok()
    }
    Some(match rest.split_off_first()? {
        b'n' => Value::Null,
        b's' => Value::Text(text(rest)?),
        b'j' => Value::Json(text(rest)?),
        b'b' => Value::Bool(next(rest)? == [1]),
        b'i' => Value::Int(i64::from_ne_bytes(next(rest)?)),
        b'f' => Value::Float(f64::from_ne_bytes(next(rest)?)),
        b'm' => {
            let unscaled = i128::from_ne_bytes(next(rest)?);
            Value::Decimal(Decimal::from_minor_units(unscaled, Decimal::SCALE).ok()?)
        }
        b't' => {
            Value::Timestamp(Timestamp::from_nanosecond(i128::from_ne_bytes(next(rest)?)).ok()?)
        }
        b'd' => {
            let (year, [month, day]) = (i16::from_ne_bytes(next(rest)?), next(rest)?);
            Value::Date(Date::new(year, month as i8, day as i8).ok()?)
        }
        _ => return None,
    })
}
