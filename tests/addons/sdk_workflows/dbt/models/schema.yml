sources:
  - name: sales
    tables:
      - name: orders
models:
  - name: revenue
    description: What each customer has spent.
    config:
      tags: [finance]
    columns:
      - name: customer_id
        data_tests: [unique]
