"""A comparison's numbers, tables and charts, in every format."""
