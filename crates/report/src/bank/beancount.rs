//! A Beancount journal: a transaction for each line, between two assertions of the balance.

use jiff::{Timestamp, civil::Date};
use paysluice_flow::Error;
use paysluice_ledger::{BankLine, Category};
use paysluice_schema::Decimal;

use super::{Account, Syntax, description, one_line, payment_particulars};

pub(super) struct Beancount;

impl Syntax for Beancount {
    fn start_file(&self, _: Timestamp) -> Vec<String> {
        // With `open` directives, the journals of two months could not be joined.
        vec![r#"plugin "beancount.plugins.auto_accounts""#.to_owned()]
    }

    fn start(&self, account: &Account) -> Result<Vec<String>, Error> {
        let mut text = vec![
            String::new(),
            format!("; {}", one_line(&account.check.subject())),
        ];
        if account.opening != Decimal::ZERO {
            let eve = account.first_day.yesterday().map_err(Error::failed)?;
            text.push(
                "; Remove the next line if your books have this account's earlier months."
                    .to_owned(),
            );
            text.push(format!(
                "{eve} pad {} Equity:Opening-Balances",
                name(account)
            ));
        }
        text.push(assertion(account, account.first_day, account.opening));
        Ok(text)
    }

    fn entry(&self, account: &Account, line: &BankLine) -> Result<Vec<String>, Error> {
        let (own, currency) = (&line.particulars, account.check.book.currency);
        let mut narration = account.kind(line);
        narration.extend(description(line).map(|it| format!(": {it}")));
        let day = account.periods.date(line.booked_at);
        let mut text = vec![
            String::new(),
            format!(
                "{day} * {} {}",
                quoted(&account.payee(line)),
                quoted(&narration)
            ),
        ];
        let payment = payment_particulars(line);
        let metadata = [
            ("id", Some(&line.id)),
            ("source_id", own.source_id.as_ref()),
            ("reference", own.reference.as_ref()),
            ("invoice", payment.and_then(|it| it.invoice_number.as_ref())),
            ("order", payment.and_then(|it| it.order_id.as_ref())),
        ];
        for (key, value) in metadata {
            text.extend(value.map(|value| format!("  {key}: {}", quoted(value))));
        }
        let posting = |name, amount| format!("  {name}  {} {currency}", account.amount(amount));
        text.push(posting(name(account), line.amount));
        text.push(posting(other_side(account, line), -line.amount));
        Ok(text)
    }

    fn end(&self, account: &Account) -> Result<Vec<String>, Error> {
        // An assertion holds at the start of its day.
        let next_day = account.last_day.tomorrow().map_err(Error::failed)?;
        Ok(vec![
            String::new(),
            assertion(account, next_day, account.closing),
        ])
    }
}

/// As in `Assets:Stripe:1Abc:EUR`. Each part must start with a capital or a digit.
fn name(account: &Account) -> String {
    let book = account.check.book;
    let id = crate::words::capitalized(&account.short_id(usize::MAX));
    format!("Assets:{}:{id}:{}", book.provider, book.currency)
}

/// Without `~ 0`, Beancount would let the last digit be off by one.
fn assertion(account: &Account, day: Date, amount: Decimal) -> String {
    let (name, currency) = (name(account), account.check.book.currency);
    format!(
        "{day} balance {name}  {} ~ 0 {currency}",
        account.amount(amount)
    )
}

fn other_side(account: &Account, line: &BankLine) -> String {
    let parent = match line.category {
        _ if line.is_fee => "Expenses:Fees",
        Category::Sale => "Income:Sales",
        Category::Purchase => "Expenses:Purchases",
        Category::Refund => "Income:Refunds",
        Category::Dispute => "Expenses:Disputes",
        Category::Fee => "Expenses:Fees",
        Category::Tax => "Expenses:Provider-Tax",
        Category::Payout | Category::Funding => "Assets:In-Transit",
        Category::Transfer => "Assets:Transfers",
        Category::Conversion => "Equity:Conversions",
        Category::Hold => "Assets:Withheld",
        Category::Other => "Equity:Unsorted",
    };
    format!("{parent}:{}", account.check.book.provider)
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        one_line(text).replace('\\', r"\\").replace('"', "\\\"")
    )
}
