"""Games behind one interface: rows of agents that need a decision, and rows that finished."""
