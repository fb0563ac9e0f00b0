"""The matching law and its relatives, on arrays of counts."""
