"""The recursions of selection experiments (Le Rouzic et al. 2011), and their likelihoods.

The trait is in phenotypic SDs from the founders' mean, so no result depends on its units.
"""
