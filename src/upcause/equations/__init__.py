"""Fitted mechanisms that can be run forwards and backwards."""
