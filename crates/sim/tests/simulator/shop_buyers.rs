//! The shop's buyers can be told apart, and followed from one provider to the other.

use std::collections::{BTreeSet, HashMap};

use crate::shop::{YEAR, all, get};
use crate::{parsed, texts};

#[test]
fn all_but_the_first_customers_have_an_email_of_their_own() {
    let customers = all("customers");
    let later = &texts(&customers, "email")[..customers.len() - 8];
    assert_eq!(BTreeSet::from_iter(later).len(), later.len());
}

#[test]
fn a_customers_email_and_card_are_the_same_in_all_their_records() {
    let mut brands = HashMap::new();
    for charge in all("charges") {
        let customer = get("customers", &charge["customer"]);
        assert_eq!(charge["billing_details"]["email"], customer["email"]);
        assert_eq!(charge["billing_details"]["name"], customer["name"]);
        let brand = &charge["payment_method_details"]["card"]["brand"];
        assert_eq!(brands.entry(customer).or_insert(brand.clone()), brand);
    }
    let brands: BTreeSet<_> = brands.values().map(|brand| brand.as_str()).collect();
    assert_eq!(brands.len(), 4);
    for (list, pointer) in [
        ("invoices", "/customer_email"),
        ("payment_intents", "/receipt_email"),
        ("checkout_sessions", "/customer_details/email"),
    ] {
        for object in all(list) {
            let customer = get("customers", &object["customer"]);
            assert_eq!(object.pointer(pointer), customer.get("email"), "{list}");
        }
    }
}

#[test]
fn some_buyers_use_one_email_at_both_providers() {
    let customers = all("customers");
    let (mut shared, mut others) = (BTreeSet::new(), BTreeSet::new());
    for row in parsed(YEAR.paypal_rows(0, i64::MAX)) {
        let payer = &row["payer_info"];
        let Some(email) = payer["email_address"].as_str() else {
            continue;
        };
        match customers.iter().find(|it| it["email"] == email) {
            Some(customer) => {
                assert_eq!(customer["address"]["country"], payer["country_code"]);
                shared.insert(email.to_owned())
            }
            None => others.insert(email.to_owned()),
        };
    }
    assert!(shared.len() > 20 && others.len() > 3 * shared.len());
}
