"""A way to draw fitness that has given least-squares gradients, and the noise of the real data.

Least squares says nothing of how fitness is distributed, and its straight line can fall below
zero. So mean fitness is a logistic or log-linear function of the same columns, chosen to have the
wanted cross-products with them, and therefore exactly the wanted gradients.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from fitscape._arrays import Floats
from fitscape.models.mixed.response import Distribution
from fitscape.selection.population import is_survival
from fitscape.selection.regression import Regression
from fitscape.tables.errors import OptionError

# Of Poisson's variance. Counts that vary less, such as clutch sizes, are treated as amounts.
_LEAST_DISPERSION = 0.8


@dataclass(frozen=True, eq=False)
class StandIn:
    X: Floats
    """Orthonormal rows that span the constant, the covariates, the traits and their products."""
    R: Floats
    """The regression's columns, but for the constant, are R' X[1:]."""
    coefficients: Floats
    """Of the covariates, which are kept."""
    linear: int
    level: float
    """Mean fitness."""
    family: str
    spread: float = 0.0
    ratios: Floats | None = None
    """Of fitness to its fitted mean, for amounts."""

    @staticmethod
    def of(regression: Regression) -> "StandIn":
        W, k = regression.target.W, regression.k
        n, columns = len(W), regression.columns[:, 1:-1]
        Q, R = np.linalg.qr(columns)
        X = np.vstack([np.full(n, n**-0.5), Q.T])
        family = "binomial" if is_survival(W) else "negative_binomial"
        covariates = regression.linear.coefficients[: len(regression.covariates)]
        plain = StandIn(X, R.astype(np.float64), covariates, k, float(W.mean()), family)
        if family == "binomial":
            return plain
        mean, widening = plain._matching(X @ W), n / (n - len(X))
        squares = widening * (W - mean) ** 2
        if (np.rint(W) == W).all() and squares.sum() > _LEAST_DISPERSION * mean.sum():
            return replace(plain, spread=max(float((squares - mean).sum() / (mean**2).sum()), 0))
        # Rows that are fitted as nearly zero say nothing of the relative noise.
        ratios = (W / mean)[mean > 1e-3 * W.mean()]
        return replace(plain, ratios=1 + np.sqrt(widening) * (ratios / ratios.mean() - 1))

    def mean_for(self, gradients: Floats) -> Floats:
        """Each row's mean fitness, for beta (of the linear model) followed by gamma."""
        b, k, R = np.append(self.coefficients, gradients), self.linear, self.R
        products = np.append(R[:k, :k] @ b[:k], R[k:, k:] @ b[k:])
        return self._matching(self.level * np.append(self.X[0].sum(), products))

    def _matching(self, wanted: Floats) -> Floats:
        """Newton's method, for the mean whose cross-products with X are these."""
        X, binary = self.X, self.family == "binomial"
        eta = np.full(X.shape[1], logit(self.level) if binary else np.log(self.level))
        for _ in range(200):
            now = Distribution(self.family, eta)
            if np.abs(gap := wanted - X @ now.rate).max() < 1e-9 * wanted[0]:
                return now.rate
            information = (X * now.slope) @ X.T + 1e-13 * self.level * np.eye(len(X))
            change = np.linalg.solve(information, gap) @ X
            # Rows that have no fitness left may fall freely: they no longer move the products.
            felt = (now.slope > 1e-12 * self.level) | ((change > 0) != (now.rate > self.level))
            eta = eta + change / max(np.abs(change[felt]).max(initial=0) / 5, 1)
        raise OptionError(
            "No pattern of fitness among these individuals gives such gradients at this mean "
            "fitness. Choose weaker selection, or set gamma=0 if it was fitted."
        )

    def draw(self, mean: Floats, rng: np.random.Generator) -> Floats:
        if self.ratios is not None:
            return np.asarray(mean * rng.choice(self.ratios, len(mean)))
        eta = logit(mean) if self.family == "binomial" else np.log(mean)
        return Distribution(self.family, eta, spread=self.spread).draw(rng)

    @property
    def in_words(self) -> str:
        curve, noise = "log-linear", "was that mean times a resampled ratio of observed to fitted"
        if self.family == "binomial":
            curve, noise = "logistic", "was 0 or 1"
        elif self.ratios is None:
            noise = "was a Poisson or negative binomial count, as dispersed as those observed"
        return (
            f"Mean fitness was the {curve} function that has the stated gradients among them, and "
            f"fitness {noise}."
        )
