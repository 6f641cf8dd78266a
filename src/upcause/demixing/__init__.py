"""Methods that find one graph by recovering independent noises."""
