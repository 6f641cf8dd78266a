"""Benchmarks of upcause beside its peers. Run them with `make bench`."""
