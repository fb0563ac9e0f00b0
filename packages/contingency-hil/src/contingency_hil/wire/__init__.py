"""The line to a board: its protocol, its ports and its clock."""
