"""Measuring in a SQL engine that reads the table itself, so that its rows stay there."""
