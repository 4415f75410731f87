"""Delta Lake tables. `deltalake` replays the log, and the shared Parquet decoder reads the files that it names."""
