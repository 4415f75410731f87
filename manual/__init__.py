"""What builds the manual: the generator of docs/reference/, and the hooks of MkDocs."""
