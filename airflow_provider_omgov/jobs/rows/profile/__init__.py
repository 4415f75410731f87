"""Profiles: the metrics of tables and columns, and the settings that choose among them."""
