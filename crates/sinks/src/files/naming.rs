use jiff::ZonedDateTime;
use paysluice_flow::InvalidOption;
use uuid::Uuid;

use super::FolderOptions;
use crate::{Codec, FormatOptions, time_pattern::TimePattern};

/// The longest name that common file systems take, in bytes.
pub(super) const LONGEST_NAME: usize = 255;

/// The names of one run's files in a folder.
#[derive(Clone)]
pub(super) struct Naming {
    stem: String,
    /// If the stem differs from run to run, this is the start that it has in all of them.
    fixed_prefix: Option<String>,
    numbered: bool,
    suffix: String,
    /// How the names of this format's files end, compressed or not.
    data_suffixes: Vec<String>,
    /// Whether no other run can come up with these names.
    pub(super) is_unique: bool,
}

impl Naming {
    pub(super) fn new(
        options: &FolderOptions,
        format: &FormatOptions,
    ) -> Result<Self, InvalidOption> {
        let refusal = |requirement| Err(InvalidOption::new("file_name_expression", requirement));
        let expression = &options.file_name_expression;
        let has_transaction = expression.contains("${transactionId}");
        if options.is_enable_transaction && !has_transaction {
            return refusal("must hold ${transactionId}, unless `is_enable_transaction` is false");
        }
        let now = ZonedDateTime::now();
        let pattern = TimePattern::parse("filename_time_format", &options.filename_time_format)?;
        let started = now.timestamp().as_millisecond();
        let tag = Uuid::new_v4().as_u128() & 0xff_ffff_ffff;
        let stem = expression
            .replace("${transactionId}", &format!("T_{started}_{tag:010x}_0_1"))
            .replace("${uuid}", &Uuid::new_v4().to_string())
            .replace("${now}", &pattern.show(now.datetime()).to_string());
        if stem.contains("${") {
            return refusal("may use only ${transactionId}, ${now} and ${uuid}");
        }

        let (suffix, data_suffixes) = match &options.filename_extension {
            Some(extension) => {
                let extension = extension.strip_prefix('.').unwrap_or(extension);
                if !is_visible_name(extension) {
                    let requirement = "must be an extension such as `jsonl`";
                    return Err(InvalidOption::new("filename_extension", requirement));
                }
                (format!(".{extension}"), vec![format!(".{extension}")])
            }
            None => (
                format.suffix(format.codec),
                vec![format.suffix(Codec::None), format.suffix(Codec::Gzip)],
            ),
        };
        let with_transaction = expression.replace("${transactionId}", "T_${}");
        let naming = Self {
            fixed_prefix: with_transaction
                .split_once("${")
                .map(|(start, _)| start.to_owned()),
            numbered: !options.single_file_mode,
            is_unique: has_transaction || expression.contains("${uuid}"),
            stem,
            suffix,
            data_suffixes,
        };
        if naming.stem.is_empty() || !is_visible_name(&naming.name(u32::MAX as usize)) {
            return refusal("must give a name of up to 255 bytes with no `/` and no leading dot");
        }
        Ok(naming)
    }

    pub(super) fn name(&self, part: usize) -> String {
        let Self { stem, suffix, .. } = self;
        if self.numbered {
            format!("{stem}_{part}{suffix}")
        } else {
            format!("{stem}{suffix}")
        }
    }

    /// The part that would get this name, if any.
    pub(super) fn part_named(&self, name: &str) -> Option<usize> {
        let middle = name.strip_prefix(&self.stem)?.strip_suffix(&self.suffix)?;
        let part = match middle.strip_prefix('_') {
            Some(number) => number.parse().ok()?,
            None => 0,
        };
        (name == self.name(part)).then_some(part)
    }

    /// Whether this run, or another of the same job, may give a file this name.
    pub(super) fn may_name(&self, name: &str) -> bool {
        match &self.fixed_prefix {
            Some(start) => name.starts_with(start) && self.is_data_file(name),
            None => self.part_named(name).is_some(),
        }
    }

    pub(super) fn is_data_file(&self, name: &str) -> bool {
        self.data_suffixes.iter().any(|end| name.ends_with(end))
    }

    /// A pattern that stands for all the names of this format, for a run to claim.
    pub(super) fn data_pattern(&self) -> String {
        format!("*{}", self.data_suffixes.concat())
    }
}

/// Whether this is one ordinary name within a folder, which readers do not skip as hidden.
pub(super) fn is_visible_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && !name.starts_with('.')
        && !name.contains(|character: char| character == '/' || character.is_control())
}
