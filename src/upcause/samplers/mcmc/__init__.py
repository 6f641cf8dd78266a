"""Markov chains over DAGs."""
