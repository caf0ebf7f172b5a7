"""The network that ships, and the parts from which algorithms build theirs."""
