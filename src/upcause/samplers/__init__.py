"""Ways to get from local scores to a posterior over graphs."""
