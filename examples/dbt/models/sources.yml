version: 2

sources:
  - name: paysluice
    # This is the schema that `paysluice sync` writes to.
    schema: public
    tables:
      - name: stripe_invoices
