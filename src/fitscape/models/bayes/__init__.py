"""Gaussian mixed models, by sampling their posterior."""
