"""Graphs as matrices and bitsets, and distances between them."""
