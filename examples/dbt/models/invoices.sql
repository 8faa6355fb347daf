{{ config(materialized='incremental', unique_key=['id', 'account_id']) }}

-- Deleted rows are selected too. A filter here would leave their old copies in the model.
SELECT id, account_id, customer, subscription, status, currency, total, total_excluding_tax,
       status_transitions_paid_at AS paid_at, deleted, _synced_at
FROM {{ source('paysluice', 'stripe_invoices') }}
{% if is_incremental() %}
-- An empty model has no latest time, and must then take every row.
WHERE _synced_at > (SELECT coalesce(max(_synced_at), '-infinity') FROM {{ this }})
{% endif %}
