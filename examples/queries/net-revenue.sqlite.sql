-- Net revenue by month and product, for SQLite.
--
-- What paid invoices brought in, after discounts and credit notes and without tax.
--
-- * An invoice counts in the UTC month of its payment. A yearly invoice is not spread over its year.
-- * A discount comes off the lines that had it.
-- * A credit note comes off the products that it credits, in the month of the invoice's payment.
--   So a past month can change. Voided notes do not count.
-- * A line with no product, or a credit that names no invoice line, is under the product `none`.
-- * Refunds count only if they were made through a credit note. Disputes, Stripe's fees, sales with
--   no invoice and PayPal are left out. The ledger has those, but no products.
-- * An invoice's `total_excluding_tax` is shared among its lines in proportion to their discounted
--   amounts. That keeps each invoice's total right, but it spreads shipping, and a tax that only one
--   price includes, over all of its lines.

WITH paid AS (
  SELECT account_id, id, currency, total_excluding_tax,
         substr(status_transitions_paid_at, 1, 7) AS month
  FROM stripe_invoices
  WHERE status = 'paid'
), lines AS (
  SELECT i.account_id, i.month, i.currency, l.product, 'invoice' AS kind,
         i.id AS document, i.total_excluding_tax AS total,
         l.amount - coalesce(l.discount_amount, 0) AS amount
  FROM paid i
  JOIN stripe_invoice_lines l ON l.account_id = i.account_id AND l.parent_id = i.id
  WHERE NOT l.deleted
  UNION ALL
  SELECT i.account_id, i.month, i.currency, l.product, 'credit',
         n.id, -n.total_excluding_tax, coalesce(c.discount_amount, 0) - c.amount
  FROM paid i
  JOIN stripe_credit_notes n ON n.account_id = i.account_id AND n.invoice = i.id
  JOIN stripe_credit_note_lines c ON c.account_id = n.account_id AND c.parent_id = n.id
  LEFT JOIN stripe_invoice_lines l
    ON l.account_id = i.account_id AND l.parent_id = i.id AND l.id = c.invoice_line_item
  WHERE n.status = 'issued'
), shares AS (
  -- Lines that cancel each other out keep their own amounts.
  SELECT *, coalesce(amount * total / nullif(round(sum(amount) OVER same, 3), 0), amount) AS net
  FROM lines
  WINDOW same AS (PARTITION BY account_id, document)
)
SELECT s.account_id, s.month, s.currency,
       coalesce(s.product, 'none') AS product, coalesce(p.name, 'unknown') AS name,
       round(sum(CASE kind WHEN 'invoice' THEN net ELSE 0 END), 3) AS invoiced,
       round(sum(CASE kind WHEN 'credit' THEN -net ELSE 0 END), 3) AS credited,
       round(sum(net), 3) AS net_revenue
FROM shares s
LEFT JOIN stripe_products p ON p.account_id = s.account_id AND p.id = s.product
GROUP BY 1, 2, 3, 4, 5
ORDER BY 1, 2, 3, 4;
