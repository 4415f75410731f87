"""What users declare: sources, selectors, edges, tests and the arguments of each job."""
