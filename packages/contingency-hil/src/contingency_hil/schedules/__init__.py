"""Schedules of reinforcement: text, to a tree, to an engine that is handed the time."""
