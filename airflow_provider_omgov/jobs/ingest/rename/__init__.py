"""Moves a renamed table's curation to its new entity, since OpenMetadata cannot rename a table."""
