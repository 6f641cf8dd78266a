"""The exact posterior, by sums over subsets of the variables."""
