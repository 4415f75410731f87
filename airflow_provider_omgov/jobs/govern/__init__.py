"""The jobs that govern assets: tags, owners, restrictions, glossaries, propagation and gates."""
