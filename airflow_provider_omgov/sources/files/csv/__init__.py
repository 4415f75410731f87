"""CSV files as people publish them. docs/file-formats.md says what is detected, and how to override it."""
