"""The likelihood-ratio test of a variance, whose null is on its bound (Self and Liang 1987)."""

from scipy.special import chdtrc

CLEAR_VARIANCE = 2.71
"""The 5% point of the statistic for one variance."""


def ratio(small: float, large: float) -> float:
    """Of two log-likelihoods. Exactly zero if they differ only by the optimiser's tolerance."""
    statistic = 2 * (large - small)
    return statistic if statistic > 1e-6 else 0.0


def mixture_p(statistic: float, df: int) -> float:
    """Half the time the variance would fall below zero, and the test then has one df fewer."""
    fewer = float(chdtrc(df - 1, statistic)) if df > 1 else float(statistic == 0)
    return (fewer + float(chdtrc(df, statistic))) / 2
