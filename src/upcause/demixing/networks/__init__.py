"""Deep PNL and LinPNL, trained with JAX, and evaluated with NumPy."""
