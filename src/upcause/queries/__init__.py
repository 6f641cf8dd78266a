"""What an intervention would do, and which one would teach the most."""
