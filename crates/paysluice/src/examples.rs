//! What each command's `--help` ends with.

pub(crate) const DEMO: &str = "Examples:
  paysluice demo
  paysluice demo --out shop";

pub(crate) const DOCTOR: &str = "Examples:
  paysluice doctor
  paysluice doctor --sandbox
  paysluice doctor --connected all
  paysluice doctor --out postgres://books@db/shop";

pub(crate) const RUN: &str = "Examples:
  paysluice run nightly.conf --check
  paysluice run nightly.conf -i day=2026-03-01 --summary last-run.json";

pub(crate) const EXPORT: &str = "Examples:
  paysluice export stripe --since 7d --out week.csv
  paysluice export paypal --month 2026-03 --out march.parquet
  paysluice export ledger shop.db --month 2026-03 --out march.xlsx";

pub(crate) const EXPORT_STRIPE: &str = "Examples:
  paysluice export stripe --since 7d
  paysluice export stripe invoices --month 2026-03 --timezone Europe/Berlin --out invoices.xlsx
  paysluice export stripe charges --connected all --since 30d --out sellers.csv
  paysluice export stripe charges --columns id,created,amount,currency --personal-data drop
  paysluice export stripe charges --out s3://books/charges.jsonl.gz";

pub(crate) const EXPORT_PAYPAL: &str = "Examples:
  paysluice export paypal --month 2026-03 --out march.csv
  paysluice export paypal --since 2026-01-01 --until 2026-04-01 --out shop.db
  paysluice export paypal --since 30d --sandbox";

pub(crate) const EXPORT_LEDGER: &str = "Examples:
  paysluice export ledger shop.db --month 2026-03 --details --out march.csv
  paysluice export ledger shop.db --month last --timezone Europe/Berlin --out statements.ofx
  paysluice export ledger shop.db --payout po_1OaFDbEcg9tTZuTg --details --out payout.xlsx";

pub(crate) const SYNC: &str = "Examples:
  paysluice sync --out shop.db
  paysluice sync stripe --resources charges,balance_transactions --since 90d --out shop.db
  paysluice sync --out shop.db --personal-data drop --keep-field metadata.order_id
  paysluice sync --out shop.db --publish s3://books/lake
  paysluice sync --out postgres://books@db/shop --every 15m --log-format json";

pub(crate) const PUBLISH: &str = "Examples:
  paysluice publish shop.db --out lake
  paysluice publish postgres://books@db/shop --out s3://books/lake";

pub(crate) const STATUS: &str = "Examples:
  paysluice status shop.db
  paysluice status postgres://books@db/shop --schema eu --format json";

pub(crate) const VERIFY: &str = "Examples:
  paysluice verify shop.db --since 30d
  paysluice verify shop.db --month 2026-03 --repair";

pub(crate) const REPORT: &str = "Examples:
  paysluice report shop.db --month 2026-03
  paysluice report shop.db --month last --by payout
  paysluice report shop.db --by year --out report.html";

pub(crate) const CLOSE: &str = "Examples:
  paysluice close shop.db --month last --timezone Europe/Berlin --out month.xlsx
  paysluice close shop.db --month 2026-03 --again";

pub(crate) const ERASE: &str = "Examples:
  paysluice erase shop.db --customer cus_NffrFeUfNV2Hib
  paysluice erase postgres://books@db/shop --email ada@example.com";

pub(crate) const SIM: &str = "Examples:
  paysluice sim --port 9000 --shop 1200 --days 365
  paysluice sim --latency-ms 250 --fail 3=503";

pub(crate) const COMPLETIONS: &str = "Examples:
  paysluice completions bash > ~/.local/share/bash-completion/completions/paysluice
  paysluice completions fish > ~/.config/fish/completions/paysluice.fish";

pub(crate) const MANUAL: &str = "Examples:
  paysluice manual ~/.local/share/man/man1";

#[cfg(test)]
mod tests {
    use clap::{Command, CommandFactory};

    use crate::cli::Cli;

    fn check(command: &Command, words: &str) {
        let help = command.get_after_help().map(ToString::to_string);
        let help = help.unwrap_or_default();
        let lines = help.lines().filter(|line| line.starts_with("  paysluice"));
        let examples: Vec<_> = lines.map(str::trim).collect();
        assert!(!examples.is_empty(), "{words} has no example");
        for example in examples {
            assert!(example.starts_with(words), "{example}");
            let arguments = example.split(' ').take_while(|&word| word != ">");
            let parsed = Cli::command().try_get_matches_from(arguments);
            assert!(parsed.is_ok(), "{example}: {parsed:?}");
        }
        for child in command.get_subcommands() {
            check(child, &format!("{words} {}", child.get_name()));
        }
    }

    #[test]
    fn every_command_has_examples_of_itself_that_parse() {
        check(&Cli::command(), "paysluice");
    }
}
