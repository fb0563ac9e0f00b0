"""The report and the exported tables."""
