"""Tables that are stored as plain files."""
