"""Brings a source's tables into OpenMetadata, and keeps them in step with it. Start at `planner`."""
