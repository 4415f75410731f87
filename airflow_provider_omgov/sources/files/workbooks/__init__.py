"""The sheets of Excel and OpenDocument workbooks, as tables. docs/workbooks.md says how they are read."""
