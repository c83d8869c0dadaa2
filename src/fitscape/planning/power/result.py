"""The result of fs.power."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.planning.power.account import account
from fitscape.planning.power.findings import Findings


@dataclass(frozen=True, repr=False, eq=False)
class Power(Result):
    """Power, bias and coverage for each design. `n` counts the simulated studies.

    In the tidy table `group` names the design, and errors and intervals are Monte Carlo ones.
    """

    _found: Findings

    @property
    def table(self) -> pd.DataFrame:
        """A row for each design and term, with a column for each keyword that was given.

        Then truth; power, bias, coverage and mean, each with its Monte Carlo error (`_se`); the
        estimates' sd and rmse; and the counts of tests, estimates, intervals, replicates and
        failed fits.
        """
        return self._found.table.copy()

    @property
    def replicates(self) -> pd.DataFrame:
        """For each design, replicate and term: estimate, truth, lower, upper, p_value, failed."""
        return self._found.replicates()

    @property
    def failures(self) -> pd.DataFrame:
        """A row for each fit that failed, with the reason."""
        return self._found.failures()

    def _blocks(self) -> Iterator[Block]:
        for cell in self._found.cells:
            group = cell.label or None
            for quantity, e in (*cell.measures.items(), ("truth", Estimates.bare(cell.truth))):
                known = np.flatnonzero(~np.isnan(e.value)).tolist()
                yield Block(quantity, [cell.parcel.terms[j] for j in known], group, e.part(known))
            counts = np.array([self._found.count, len(cell.parcel.failures)], np.float64)
            yield Block("replicates", ["all", "failed"], group, Estimates.bare(counts))

    def _account(self) -> Account:
        return account(self._found)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.planning.power.figures import plots

        return plots(self._found)
