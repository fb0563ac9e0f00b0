"""What is computed from a run's records."""
