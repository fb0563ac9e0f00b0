"""What a session leaves behind: the log, the summary and the counts."""
