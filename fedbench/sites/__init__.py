"""The same methods between real sites, on Flower."""
