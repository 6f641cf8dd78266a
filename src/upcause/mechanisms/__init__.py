"""How a variable depends on its parents, and the evidence for each parent set."""
