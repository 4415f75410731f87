"""Which rows a test or a profile covers, and the SQL in which people say so."""
