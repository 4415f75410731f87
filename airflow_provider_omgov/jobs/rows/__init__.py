"""The jobs that read a table's rows: samples, profiles and quality tests."""
