"""Checks that stop a command where another reading of the table gives another answer.

Each names the options that settle it. They ask for both evidence and size, so that a harmless
column is let through however long the table is.
"""
