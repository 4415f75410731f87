"""What all jobs share: the catalog view, plans, provenance, the runner and its report."""
