"""The result of a run, and the ways to show it."""
