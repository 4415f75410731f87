"""The sheets of Excel and OpenDocument workbooks, as tables. docs/file-formats.md says how they are read."""
