"""Reads the live rows of a snapshot. pyiceberg refuses equality deletes, and its scans hold whole files."""
