"""What profiles and tests share: a table is read once, into a local copy that DuckDB then queries in bounded memory."""
