"""Delta Lake tables, read by the "Delta Transaction Log Protocol". Every byte comes through a `Store`."""
