"""One module for each file format.

A module here is a table format if it has `SUFFIXES`, a tuple such as `(".npz",)`, and a function
`read(source)` that turns a `Source` into a `Table`. With `MAGIC`, the bytes that its files begin
with, it is chosen by content, and otherwise by suffix. What no module claims is delimited text.
"""
