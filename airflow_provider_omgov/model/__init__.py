"""Declarations, plans, reports, and the small helpers that every layer shares. It imports no other layer."""
