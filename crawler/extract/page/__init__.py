"""A page as a tree, and as the lines that a reader sees."""
