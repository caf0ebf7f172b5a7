"""Games in other processes, on this computer or on a Ray cluster."""
