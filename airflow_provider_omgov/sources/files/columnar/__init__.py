"""Loose Parquet, ORC and Avro files."""
