"""Between a game's own spaces and values, and the flat rows that the rest of the package reads."""
