"""Statistics and tables, made from result rows alone."""
