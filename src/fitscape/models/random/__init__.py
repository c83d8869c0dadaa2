"""Random effects, for every model that has them."""
