"""Glossaries from CSV files."""
