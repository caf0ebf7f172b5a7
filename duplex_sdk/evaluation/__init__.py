"""Playing an exported cast to measure it, calibrate it, test it or search it."""
