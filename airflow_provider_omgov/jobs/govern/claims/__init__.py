"""Every mark's claims in the whole catalog: listing them, moving them to another mark, and removing all."""
