"""The response to selection that a G matrix and gradients predict."""
