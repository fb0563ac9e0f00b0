"""From a file of any format to a `Capture`. `read.py` chooses the reader."""
