//! OFX 2.1.1: a bank statement for each account and currency.

use jiff::{Timestamp, civil::Date};
use paysluice_flow::Error;
use paysluice_ledger::{BankLine, Category};
use paysluice_schema::Decimal;

use super::{Account, Syntax, document_number};

const STATUS: &str = "<STATUS><CODE>0</CODE><SEVERITY>INFO</SEVERITY></STATUS>";

pub(super) struct Ofx;

impl Syntax for Ofx {
    fn start_file(&self, made_at: Timestamp) -> Vec<String> {
        let time = made_at.strftime("%Y%m%d%H%M%S");
        vec![
            r#"<?xml version="1.0" encoding="UTF-8" standalone="no"?>"#.to_owned(),
            r#"<?OFX OFXHEADER="200" VERSION="211" SECURITY="NONE" OLDFILEUID="NONE" NEWFILEUID="NONE"?>"#.to_owned(),
            "<OFX>".to_owned(),
            format!("<SIGNONMSGSRSV1><SONRS>{STATUS}<DTSERVER>{time}</DTSERVER><LANGUAGE>ENG</LANGUAGE></SONRS></SIGNONMSGSRSV1>"),
            "<BANKMSGSRSV1>".to_owned(),
        ]
    }

    fn start(&self, account: &Account) -> Result<Vec<String>, Error> {
        let bank = account.bank();
        let currency = account.iso_currency()?;
        let id = account.short_id(18);
        let first = noon(account.first_day);
        let last = noon(account.last_day);
        Ok(vec![
            format!("<STMTTRNRS><TRNUID>0</TRNUID>{STATUS}"),
            format!("<STMTRS><CURDEF>{currency}</CURDEF>"),
            format!(
                "<BANKACCTFROM><BANKID>{bank}</BANKID><ACCTID>{id}-{currency}</ACCTID><ACCTTYPE>CHECKING</ACCTTYPE></BANKACCTFROM>"
            ),
            format!("<BANKTRANLIST><DTSTART>{first}</DTSTART><DTEND>{last}</DTEND>"),
        ])
    }

    fn entry(&self, account: &Account, line: &BankLine) -> Result<Vec<String>, Error> {
        let kind = match line.category {
            _ if line.is_fee => "FEE",
            Category::Fee => "FEE",
            Category::Payout => "XFER",
            _ if line.amount < Decimal::ZERO => "DEBIT",
            _ => "CREDIT",
        };
        // A number that is cut short could be matched with another invoice.
        let number = document_number(line).filter(|it| it.chars().count() <= 32);
        Ok(vec![format!(
            "<STMTTRN><TRNTYPE>{kind}</TRNTYPE><DTPOSTED>{}</DTPOSTED><TRNAMT>{}</TRNAMT><FITID>{}</FITID>{}{}{}</STMTTRN>",
            noon(account.periods.date(line.booked_at)),
            account.amount(line.amount),
            line.id,
            number
                .map(|it| element("REFNUM", &it, 32))
                .unwrap_or_default(),
            element("NAME", &account.payee(line), 32),
            element("MEMO", &account.purpose(line).join(" "), 255),
        )])
    }

    fn end(&self, account: &Account) -> Result<Vec<String>, Error> {
        let (closing, last) = (account.amount(account.closing), noon(account.last_day));
        let (opening, first) = (account.amount(account.opening), noon(account.first_day));
        Ok(vec![
            "</BANKTRANLIST>".to_owned(),
            format!("<LEDGERBAL><BALAMT>{closing}</BALAMT><DTASOF>{last}</DTASOF></LEDGERBAL>"),
            // OFX has no field of its own for the opening balance.
            format!(
                "<BALLIST><BAL><NAME>Opening balance</NAME><DESC>Before the first line</DESC><BALTYPE>DOLLAR</BALTYPE>\
                 <VALUE>{opening}</VALUE><DTASOF>{first}</DTASOF></BAL></BALLIST>"
            ),
            "</STMTRS></STMTTRNRS>".to_owned(),
        ])
    }

    fn end_file(&self) -> Vec<String> {
        vec!["</BANKMSGSRSV1>".to_owned(), "</OFX>".to_owned()]
    }
}

/// A day as its noon, so that the date survives if a reader moves the time from UTC to its own zone.
fn noon(day: Date) -> String {
    day.strftime("%Y%m%d120000").to_string()
}

fn element(tag: &str, text: &str, most_letters: usize) -> String {
    let text = String::from_iter(text.chars().take(most_letters));
    let text = text
        .trim_end()
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("<{tag}>{text}</{tag}>")
}
