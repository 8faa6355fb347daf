//! MT940: a message for each account and currency. Field 86 has the subfields of German banks, in
//! which `?20` to `?27` are the purpose, and `?32` and `?33` the other party's name.

use deunicode::deunicode_with_tofu;
use jiff::civil::Date;
use paysluice_flow::Error;
use paysluice_ledger::{BankLine, Category};
use paysluice_schema::Decimal;

use super::{Account, Syntax, document_number, one_line};

const SUBFIELD_LETTERS: usize = 27;
/// Field 86 has six lines, which these subfields and two for the name fill.
const PURPOSE_SUBFIELDS: usize = 8;
const REFERENCE_LETTERS: usize = 16;
const AMOUNT_LETTERS: usize = 15;

pub(super) struct Mt940;

impl Syntax for Mt940 {
    fn start(&self, account: &Account) -> Result<Vec<String>, Error> {
        let bank = account.bank();
        let currency = account.iso_currency()?;
        let (first, last) = (account.first_day, account.last_day);
        Ok(vec![
            format!(":20:{}-{}{currency}", yymmdd(first), yymmdd(last)),
            format!(":25:{bank}/{}{currency}", account.short_id(24)),
            // The year and the day rise from one statement to the next, with nothing to remember.
            format!(":28C:{}/1", last.strftime("%y%j")),
            balance("60F", account, first, account.opening)?,
        ])
    }

    fn entry(&self, account: &Account, line: &BankLine) -> Result<Vec<String>, Error> {
        let is_charge = line.is_fee || line.category == Category::Fee;
        let (side, code) = (side(line.amount), if is_charge { "NCHG" } else { "NTRF" });
        let business_code = match side {
            _ if is_charge => "808",
            'C' => "051",
            _ => "020",
        };
        let fits = |it: &String| {
            it.len() <= REFERENCE_LETTERS
                && swift(it) == *it
                && !it.contains("//")
                && !it.starts_with('/')
                && !it.ends_with('/')
        };
        let reference = document_number(line).filter(fits);
        let day = account.periods.date(line.booked_at);
        let mut text = vec![
            format!(
                ":61:{}{}{side}{}{code}{}//{}",
                yymmdd(day),
                day.strftime("%m%d"),
                digits(account, line.amount)?,
                reference.as_deref().unwrap_or("NONREF"),
                line.id
            ),
            format!(":86:{business_code}?00{}", account.kind(line)),
        ];
        // The first part is the kind, which subfield 00 already has.
        let purpose = Vec::from_iter(account.purpose(line).into_iter().skip(1)).join(" ");
        text.extend(subfields(20, &purpose, PURPOSE_SUBFIELDS));
        text.extend(subfields(32, &account.payee(line), 2));
        Ok(text)
    }

    fn end(&self, account: &Account) -> Result<Vec<String>, Error> {
        Ok(vec![
            balance("62F", account, account.last_day, account.closing)?,
            "-".to_owned(),
        ])
    }
}

fn yymmdd(day: Date) -> String {
    day.strftime("%y%m%d").to_string()
}

fn side(amount: Decimal) -> char {
    if amount < Decimal::ZERO { 'D' } else { 'C' }
}

fn balance(tag: &str, account: &Account, day: Date, amount: Decimal) -> Result<String, Error> {
    let (currency, digits) = (account.iso_currency()?, digits(account, amount)?);
    Ok(format!(
        ":{tag}:{}{}{currency}{digits}",
        side(amount),
        yymmdd(day)
    ))
}

/// An amount with no sign, and always with a decimal comma.
fn digits(account: &Account, amount: Decimal) -> Result<String, Error> {
    let plain = account.amount(amount.max(-amount));
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    match format!("{whole},{fraction}") {
        digits if digits.len() <= AMOUNT_LETTERS => Ok(digits),
        _ => Err(Error::failed(format!(
            "an amount of {} has more digits than MT940 holds; write OFX or Beancount",
            account.check.subject()
        ))),
    }
}

/// Text in SWIFT's letters, without those that start a field (`:`), a subfield (`?`) or a keyword (`+`).
fn swift(text: &str) -> String {
    let is_foreign = |it: char| !it.is_ascii_alphanumeric() && !"/-().,' ".contains(it);
    one_line(&deunicode_with_tofu(text, " ").replace(is_foreign, " "))
}

/// The text in numbered subfields, two on a line. So every line starts with `?`, and none with the
/// `:` or `-` that would end the field.
fn subfields(first_number: usize, text: &str, most: usize) -> Vec<String> {
    let (text, mut parts) = (swift(text), Vec::new());
    let mut rest = text.as_str();
    while !rest.is_empty() && parts.len() < most {
        // Readers trim the ends of lines, so a space goes to the start of the next part.
        let part = rest.get(..SUBFIELD_LETTERS).unwrap_or(rest).trim_end();
        parts.push(format!("?{}{part}", first_number + parts.len()));
        rest = &rest[part.len()..];
    }
    parts.chunks(2).map(<[_]>::concat).collect()
}
