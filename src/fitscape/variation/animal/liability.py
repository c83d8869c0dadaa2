"""A trait with two values, read as a threshold on a normal liability."""

from dataclasses import dataclass, replace

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.tidy import as_columns
from fitscape.engine.basis import Basis
from fitscape.engine.estimates import Z95, Estimates
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.separation import recession, separated_rows
from fitscape.engine.likelihood.threshold import Profile, Share
from fitscape.models.random.effects import for_engine
from fitscape.models.random.groupings import Grouping
from fitscape.tables.errors import ConvergenceError, EstimationError
from fitscape.tables.wording import shown
from fitscape.variation.animal.records import Records


@dataclass(frozen=True, eq=False)
class Liability:
    heritability: Share
    repeatability: Share | None
    shares: Floats
    """Of each class of effects, and then of the residual."""
    certain: int
    """The rows whose value the covariates fix, and which so tell nothing."""

    @staticmethod
    def of(records: Records, k: int) -> "Liability":
        rows, trait = np.flatnonzero(records.seen[k]), shown(records.traits[k])
        y, X = records.y[k, rows], records.fixed.columns[:, rows]
        y, X = 1.0 * (y == y.max()), Basis.of(X).weights.T @ X
        free = np.ones(len(y), bool)
        if len(X) > 1 and not (free := ~separated_rows(recession(X, 2 * y - 1), X)).any():
            raise EstimationError(f"The covariates predict {trait} perfectly. Use fewer.")
        y, X, ones, effects = y[free], X[:, free], np.ones((1, free.sum())), []
        for name, labels in records.classes.items():
            grouping = Grouping.plain(name, replace(labels, codes=labels.codes[rows[free]]), ones)
            grouping = replace(grouping, related=records.related if name == "additive" else None)
            effects.append(for_engine(grouping, grouping.labels.codes, ones))
        design = Design(Basis.of(X).weights.T @ X, np.zeros(len(y)), effects)
        try:
            profile = Profile(design, y)
            repeatability = Profile(design, y, 2).share if "permanent" in records.classes else None
            shares = profile.shares(profile.peak[0])
            return Liability(profile.share, repeatability, shares, int((~free).sum()))
        except np.linalg.LinAlgError:
            raise ConvergenceError(
                f"The threshold model of {trait} did not converge, so no estimates are given. Try "
                "fewer covariates or random effects."
            ) from None


def with_shares(observed: Estimates, shares: dict[int, Share]) -> Estimates:
    """In place of those traits' figures. What the design cannot tell stays unknown."""
    figures = as_columns(observed)
    for k, share in shares.items():
        if np.isfinite(observed.value[k]):
            ends = np.array([share.lower, share.upper])
            # An end that is cut off at a bound says nothing of the error.
            reach, inside = np.abs(ends - share.value), (ends > 0) & (ends < 1)
            error = (reach.mean() if inside.all() else reach.max()) / Z95
            figures[k, :4] = share.value, error, *ends
    return Estimates(*figures.T)
