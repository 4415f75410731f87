"""Quality tests and contracts: what is declared, how each kind of test is run, and what is posted."""
