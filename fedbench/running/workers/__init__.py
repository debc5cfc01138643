"""The processes that runs take place in. Importing this package loads no torch."""
