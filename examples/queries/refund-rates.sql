-- Refund and dispute rates by country, for PostgreSQL and SQLite.
--
-- A rate is the share of captured payments that had at least one refund, or at least one dispute.
-- It counts payments, not money.
--
-- * The country is that of the billing address, or else that of the card.
-- * A partial or pending refund counts. A failed or canceled one does not.
-- * A dispute counts whether it is open, won or lost. An inquiry (status `warning_…`) does not.
-- * Refunds and disputes can come months later, so the rates of recent payments are still too low.

WITH refunded AS (
  -- A charge can have several refunds or disputes. DISTINCT keeps the joins from repeating it.
  SELECT DISTINCT account_id, charge FROM stripe_refunds WHERE status NOT IN ('failed', 'canceled')
), disputed AS (
  SELECT DISTINCT account_id, charge FROM stripe_disputes WHERE status NOT LIKE 'warning%'
)
SELECT c.account_id,
       coalesce(c.billing_details_address_country, c.payment_method_details_card_country, 'unknown') AS country,
       count(*) AS payments, count(r.charge) AS refunded, count(d.charge) AS disputed,
       round(100.0 * count(r.charge) / count(*), 3) AS refund_percent,
       round(100.0 * count(d.charge) / count(*), 3) AS dispute_percent
FROM stripe_charges c
LEFT JOIN refunded r ON r.account_id = c.account_id AND r.charge = c.id
LEFT JOIN disputed d ON d.account_id = c.account_id AND d.charge = c.id
WHERE c.status = 'succeeded' AND c.captured
GROUP BY 1, 2
ORDER BY 1, payments DESC, 2;
