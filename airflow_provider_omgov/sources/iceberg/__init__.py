"""Reads Iceberg catalogs and their tables."""
