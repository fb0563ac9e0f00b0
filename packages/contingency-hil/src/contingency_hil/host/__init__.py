"""Running a session: a schedule on one side, a board on the other."""
