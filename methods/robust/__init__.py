"""Methods that resist label noise."""
