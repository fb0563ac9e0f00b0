"""From a table to fits."""
