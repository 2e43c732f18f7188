"""Ways out other than the agent's own topics: one file or folder for each."""
