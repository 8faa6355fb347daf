-- Monthly recurring revenue, for SQLite 3.38 or newer.
--
-- What today's subscriptions bill in a month, after discounts. The tables hold only the present
-- state, so this has no history.
--
-- * Subscriptions count if they are `active` or `past_due`, even if they are about to end or their
--   collection is paused. Trials do not count.
-- * A yearly price counts a twelfth. A year has 52 weeks or 365 days.
-- * Prices may be per unit, per package, graduated or by volume. Fractions of a cent are kept.
--   Metered prices are left out.
-- * Tax is not added. A price that includes tax counts in full.
-- * Discounts count if they are running now: first the item's, then the subscription's. A `once`
--   coupon does not count.
-- * An amount off comes off each invoice, so $12 off a yearly price is $1 a month. Nothing goes
--   below zero.
-- * Of several discounts, percentages come off before amounts. Two percentages compound, and any
--   further one is added to the second.
--
-- Check that `unpriced_items` is 0. It counts the items that are missing from `mrr` because they are
-- billed in a currency other than their price's main one, or because their tiers could not be read.
--
-- The query gets some discounts wrong:
--
-- * One on the customer, or whose coupon was deleted before the first sync, is not taken off.
-- * A coupon that is only for some products is taken off all products.
-- * Of a coupon with amounts in several currencies, the main amount is taken off.

WITH items AS (
  SELECT s.account_id, s.id AS subscription, s.currency, i.id AS item, i.price,
         p.currency AS price_currency, p.tiers_mode, p.unit_amount_decimal,
         CASE p.transform_quantity_round
           WHEN 'up' THEN (i.quantity + p.transform_quantity_divide_by - 1) / p.transform_quantity_divide_by
           WHEN 'down' THEN i.quantity / p.transform_quantity_divide_by
           ELSE i.quantity
         END AS quantity,
         p.recurring_interval_count * CASE p.recurring_interval
           WHEN 'year' THEN 12.0 WHEN 'month' THEN 1.0 WHEN 'week' THEN 12.0 / 52 WHEN 'day' THEN 12.0 / 365
         END AS months
  FROM stripe_subscriptions s
  JOIN stripe_subscription_items i ON i.account_id = s.account_id AND i.parent_id = s.id
  JOIN stripe_prices p ON p.account_id = i.account_id AND p.id = i.price
  WHERE s.status IN ('active', 'past_due') AND NOT i.deleted AND p.recurring_usage_type = 'licensed'
), tiers AS (
  -- Tiers are in minor units, unlike the columns.
  SELECT p.account_id, p.id AS price, t.value ->> 'up_to' AS up_to,
         coalesce(lag(t.value ->> 'up_to') OVER (PARTITION BY p.account_id, p.id ORDER BY t.key), 0) AS above,
         coalesce(t.value ->> 'unit_amount_decimal', 0) AS unit,
         coalesce(t.value ->> 'flat_amount_decimal', 0) AS flat,
         CASE WHEN p.currency IN ('BIF', 'CLP', 'DJF', 'GNF', 'JPY', 'KMF', 'KRW', 'MGA', 'PYG', 'RWF',
                                  'VND', 'VUV', 'XAF', 'XOF', 'XPF') THEN 1.0
              WHEN p.currency IN ('BHD', 'JOD', 'KWD', 'OMR', 'TND') THEN 1000.0
              ELSE 100.0
         END AS minor_units
  FROM stripe_prices p, json_each(p.content, '$.tiers') t
  WHERE p.tiers_mode IS NOT NULL
), priced AS (
  -- A graduated price uses every tier that the quantity reaches. A volume price uses the last of them.
  SELECT i.account_id, i.subscription, i.currency, i.item, i.months,
         sum(CASE
           WHEN i.price_currency <> i.currency THEN NULL
           WHEN i.tiers_mode IS NULL THEN i.unit_amount_decimal * i.quantity
           WHEN i.tiers_mode = 'volume' THEN (t.flat + t.unit * i.quantity) / t.minor_units
           ELSE (t.flat + t.unit * (min(i.quantity, coalesce(t.up_to, i.quantity)) - t.above)) / t.minor_units
         END) AS amount
  FROM items i
  LEFT JOIN tiers t ON t.account_id = i.account_id AND t.price = i.price
    AND (t.above = 0 OR i.quantity > t.above)
    AND (i.tiers_mode = 'graduated' OR t.up_to IS NULL OR i.quantity <= t.up_to)
  GROUP BY 1, 2, 3, 4, 5
), discounts AS (
  -- The largest percentage comes off first, and the others come off the rest.
  SELECT d.account_id, coalesce(d.subscription_item, d.subscription) AS target,
         (1 - max(c.percent_off / 100.0))
           * (1 - sum(c.percent_off / 100.0) + max(c.percent_off / 100.0)) AS kept,
         sum(c.amount_off) AS amount_off
  FROM stripe_discounts d
  JOIN stripe_coupons c ON c.account_id = d.account_id AND c.id = d.coupon
  WHERE NOT d.deleted AND c.duration <> 'once'
    AND unixepoch(d.start) <= unixepoch() AND (d."end" IS NULL OR unixepoch(d."end") > unixepoch())
  GROUP BY 1, 2
), subscriptions AS (
  SELECT p.account_id, p.subscription, p.currency, min(p.months) AS months,
         count(*) - count(p.amount) AS unpriced_items,
         sum(max(coalesce(p.amount, 0) * coalesce(d.kept, 1) - coalesce(d.amount_off, 0), 0) / p.months) AS monthly
  FROM priced p
  LEFT JOIN discounts d ON d.account_id = p.account_id AND d.target = p.item
  GROUP BY 1, 2, 3
)
SELECT s.account_id, s.currency, count(*) AS subscriptions,
       round(sum(max(s.monthly * coalesce(d.kept, 1) - coalesce(d.amount_off, 0) / s.months, 0)), 3) AS mrr,
       sum(s.unpriced_items) AS unpriced_items
FROM subscriptions s
LEFT JOIN discounts d ON d.account_id = s.account_id AND d.target = s.subscription
GROUP BY 1, 2
ORDER BY 1, 2;
