"""Choice rules: how each is written, fitted, ranked and simulated."""
