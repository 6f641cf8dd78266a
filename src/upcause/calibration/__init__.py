"""Learned allowances for mechanisms that are not quite right."""
