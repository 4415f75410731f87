"""CSV files as people publish them. docs/csv-files.md says what is detected, and how to override it."""
