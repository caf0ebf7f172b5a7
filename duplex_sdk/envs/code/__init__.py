"""The user's own Python: finding it, importing it and fingerprinting it."""
