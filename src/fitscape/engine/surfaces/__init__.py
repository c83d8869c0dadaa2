"""Fitness surfaces. Expected fitness is u = h(eta), and traits z enter eta only as q(z)."""
