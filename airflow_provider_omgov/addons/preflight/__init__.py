"""The operator's checklist. Every check only reads."""
