"""Reaction norms that mind the residual (Ramakers et al. 2020)."""
