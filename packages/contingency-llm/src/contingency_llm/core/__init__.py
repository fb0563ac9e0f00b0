"""Trials, queries, records, and the contracts of a paradigm and a subject."""
