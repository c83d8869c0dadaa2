"""Cross-validated error in predicting fitness, overall and along the trait."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.engine.replicates import Runner
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.tables.errors import EstimationError

_HALF_WINDOW, _EVERY = 100, 10


@dataclass(frozen=True, eq=False)
class Validation:
    squares: dict[str, Floats]
    """Each row's squared error when its fold was left out; NaN if that fit failed."""
    fold: Ints

    @staticmethod
    def of(
        candidates: Mapping[str, Candidate], W: Floats, fold: Ints, runner: Runner
    ) -> "Validation":
        width = int(np.bincount(fold).max())

        def predict(one: range, _: np.random.Generator) -> dict[str, Floats]:
            left_out, found = np.flatnonzero(fold == one.start), {}
            for name, candidate in candidates.items():
                try:
                    expected = candidate.trained_on(fold != one.start).fitted(left_out)[0]
                except EstimationError:
                    continue
                found[name] = np.resize((W[left_out] - expected) ** 2, width)
            return found

        count = int(fold.max()) + 1
        found = runner.run(predict, count, dict.fromkeys(candidates, width), label="Folds")
        place = pd.Series(fold).groupby(fold).cumcount().to_numpy()
        return Validation({name: values[fold, place] for name, values in found.items()}, fold)

    def total(self) -> "pd.Series[float]":
        return pd.Series({name: own.sum() for name, own in self.squares.items()}, name="error")

    def local(self, x: Floats) -> pd.DataFrame:
        """Sums over the 200 rows around every tenth, in order of the trait; fewer in small data."""
        order, half = np.argsort(x, kind="stable"), min(_HALF_WINDOW, max(len(x) // 8, 1))
        ranks = np.arange(half, len(x) - half + 1, max(half * _EVERY // _HALF_WINDOW, 1))
        running = {name: np.append(0, np.cumsum(own[order])) for name, own in self.squares.items()}
        sums = {name: own[ranks + half] - own[ranks - half] for name, own in running.items()}
        return pd.DataFrame(sums, pd.Index(x[order][ranks - 1], name="trait"))


def random_folds(units: Ints, group: Ints, count: int, seed: int) -> Ints:
    """Whole units are dealt out group by group, so that each fold has its share of every group."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), group[first]))
    return np.asarray(np.argsort(order)[unit] % count)
