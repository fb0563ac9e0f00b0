"""From raw files, with a record of every event, to counts for each session."""
