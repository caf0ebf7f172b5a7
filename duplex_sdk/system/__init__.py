"""Files and processes, on any operating system."""
