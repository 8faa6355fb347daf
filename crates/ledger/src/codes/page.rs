use std::{env, fs};

use super::{PAYPAL, Rule, STRIPE};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ledger-codes.md");

fn table(rules: &[Rule]) -> String {
    let row = |rule: &Rule| {
        let (money_in, money_out) = (rule.money_in.name(), rule.money_out.name());
        let codes = rule.codes.join("`, `");
        format!(
            "| `{money_in}` | `{money_out}` | {} | `{codes}` |\n",
            rule.meaning
        )
    };
    let rows: String = rules.iter().map(row).collect();
    format!("| Money in | Money out | Meaning | Codes |\n|---|---|---|---|\n{rows}")
}

#[test]
fn the_page_in_the_docs_matches_the_tables() {
    let command = "UPDATE_DOCS=1 cargo test -p paysluice-ledger";
    let page = format!(
        "# Ledger codes\n\n\
         <!-- Generated from crates/ledger/src/codes/ by `{command}`. -->\n\n\
         How the providers' codes become the [ledger](ledger.md)'s categories. The sign is that of \
         `gross`.\nA code that is not listed becomes `other`; its row is kept, with the code in \
         `code`.\n\n\
         ## PayPal: `transaction_event_code`\n\n{}\n\
         ## Stripe: `reporting_category`\n\n{}",
        table(PAYPAL),
        table(STRIPE),
    );
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == page,
        "the page is stale; run {command}"
    );
}
