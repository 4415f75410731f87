select customer_id, sum(amount) as total from {{ source('sales', 'orders') }} group by customer_id
