"""Reading users' files into tables, and finding what their columns hold."""
