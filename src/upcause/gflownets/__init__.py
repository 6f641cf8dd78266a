"""Samplers of graphs that are trained: GFlowNets, in JAX. `settings` alone does not import it."""
