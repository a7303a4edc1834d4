"""Reading files into typed tables, and writing tables to files."""
