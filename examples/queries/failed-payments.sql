-- Failed payments by reason, for PostgreSQL and SQLite.
--
-- Each attempt to pay is a charge, so one payment can fail several times. A payment that was given
-- up before any charge is not here.
--
-- code       The kind of failure, such as `card_declined`.
-- reason     The bank's or Stripe's reason, such as `insufficient_funds`, or else the code.
-- attempts   The failed charges.
-- payments   The payments that they belong to. One that failed for two reasons is in both rows.
-- recovered  Those payments whose PaymentIntent succeeded in the end.

SELECT c.account_id,
       coalesce(c.failure_code, 'unknown') AS code,
       coalesce(c.outcome_reason, c.failure_code, 'unknown') AS reason,
       count(*) AS attempts,
       count(DISTINCT coalesce(c.payment_intent, c.id)) AS payments,
       count(DISTINCT p.id) AS recovered
FROM stripe_charges c
LEFT JOIN stripe_payment_intents p
  ON p.account_id = c.account_id AND p.id = c.payment_intent AND p.status = 'succeeded'
WHERE c.status = 'failed'
GROUP BY 1, 2, 3
ORDER BY 1, attempts DESC, 2, 3;
