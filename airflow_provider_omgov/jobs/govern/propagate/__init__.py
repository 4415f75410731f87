"""Tags that follow lineage."""
