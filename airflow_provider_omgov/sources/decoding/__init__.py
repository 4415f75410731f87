"""Parquet, ORC and Avro files as Arrow batches, for every source that keeps its rows in them."""
