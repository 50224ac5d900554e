"""From what the user typed to a checked config, and the processes that it needs."""
