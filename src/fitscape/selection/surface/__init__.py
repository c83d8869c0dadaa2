"""Fitness surfaces of any shape, and the gradients that they imply."""
