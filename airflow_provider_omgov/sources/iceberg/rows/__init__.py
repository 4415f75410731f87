"""Reads the live rows of a snapshot. pyiceberg refuses equality deletes and variants, and holds whole files."""
