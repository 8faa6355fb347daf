"""Copies PaymentIntents with Stripe's SDK: with_sdk.py SIMULATOR FILE."""

import json
import os
import sys

import stripe


def main(base_url: str, path: str) -> None:
    stripe.enable_telemetry = False
    client = stripe.StripeClient(
        os.environ["STRIPE_SECRET_KEY"], base_addresses={"api": base_url}
    )
    first_page = client.v1.payment_intents.list({"limit": 100})
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(
            json.dumps(intent.to_dict(), separators=(",", ":")) + "\n"
            for intent in first_page.auto_paging_iter()
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
