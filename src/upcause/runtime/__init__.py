"""Compilation, threads, progress and the time budget."""
