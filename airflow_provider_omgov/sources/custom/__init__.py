"""Users' own sources: what their readers extend, and the checks that those run behind."""
