//! A ledger as format 1 kept it, with no order, no ending balances and fewer categories.

use paysluice_ledger::Periods;
use paysluice_sim::{Change, Movement};

use super::{Merchant, booking::exported, statement};
use crate::support::{Scratch, in_both_databases};

/// A shop that also has rows whose codes format 1 did not know.
async fn synced(db: &Scratch) -> Merchant {
    let merchant = Merchant::with_shop(30, 20);
    let earlier = merchant.sim.now().as_second() - 5 * 86_400;
    for (id, code, cents) in [
        ("Z", "T0022", 900),
        ("A", "T0022", -50),
        ("M", "T0020", -70),
    ] {
        let row = Movement::new(code, "CHF", cents).id(id).at(earlier);
        merchant.sim.paypal().add(row);
    }
    let credit = Change::new().set("reporting_category", "issuing_dispute_provisional_credit");
    let stripe = merchant.sim.stripe();
    stripe
        .create("balance_transactions", credit.at(earlier))
        .unwrap();
    merchant.sync(db).await;
    merchant
}

async fn make_format_1(db: &Scratch) {
    for statement in [
        "UPDATE _paysluice SET value = '1' WHERE key = 'format'",
        "DELETE FROM _paysluice WHERE key = 'paypal_transactions.swept_day'",
        "UPDATE ledger SET category = 'other' WHERE code LIKE 'T002%' OR code LIKE 'issuing%'",
        "DROP INDEX _ledger_4",
        "ALTER TABLE ledger DROP COLUMN _position",
        "ALTER TABLE ledger DROP COLUMN _ending_balance",
        "ALTER TABLE _balances DROP COLUMN total",
        "ALTER TABLE _balances DROP COLUMN withheld",
    ] {
        db.run(statement).await;
    }
}

in_both_databases! {
    async fn it_is_summed_and_exported_with_todays_categories(db) {
        synced(&db).await;
        let (books, mut rows) = (statement(&db).await.books, exported(&db, &Periods::default()).await);
        make_format_1(&db).await;
        assert_eq!(statement(&db).await.books, books);
        let mut old_rows = exported(&db, &Periods::default()).await;
        rows.sort();
        old_rows.sort();
        assert_eq!(old_rows, rows);
    }

    async fn it_is_no_difference_and_a_sync_makes_it_what_a_new_one_is(db) {
        let merchant = synced(&db).await;
        let ledger = "SELECT * FROM ledger ORDER BY provider, _cell, _position, source_id, code";
        let as_new = db.rows(ledger).await;
        make_format_1(&db).await;
        for client in &merchant.clients {
            assert_eq!(db.verify(client, false).await.differences, [].into());
        }
        let format = "SELECT value FROM _paysluice WHERE key = 'format'";
        assert_eq!(db.rows(format).await, ["1"]);

        merchant.sync(&db).await;
        assert_eq!(db.rows(format).await, ["2"]);
        assert_eq!(db.rows(ledger).await, as_new);
    }
}
