"""Reading and writing atomic files and users' own tables."""
