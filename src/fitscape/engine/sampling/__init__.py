"""The posterior of a Gaussian mixed model.

With beta and the effects integrated out, it is the restricted likelihood times the prior, over a
few variances. Chains move over those, and beta and the effects are drawn given each.
"""
