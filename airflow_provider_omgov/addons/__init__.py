"""Features beside the main jobs. No job depends on them."""
