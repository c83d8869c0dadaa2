"""Analyses of variation among individuals, and of its inheritance."""
