"""One reader for each file format. `tables.files` tries them in turn."""
