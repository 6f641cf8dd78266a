"""Reading tables, prior knowledge and simulation."""
