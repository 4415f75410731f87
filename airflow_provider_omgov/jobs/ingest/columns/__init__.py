"""Keeps curation, tests and lineage with a column when the source changes it."""
