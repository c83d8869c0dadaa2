"""The result of fs.compare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fitscape.display.account import Account, Grid, Row, p_is, probability
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.models.describing import aic_table
from fitscape.models.fitted import Fitted
from fitscape.tables.wording import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Test:
    against: str
    statistic: float
    df: int
    p_value: float
    null: str
    """"chi-square", "mixture", "bound" or "bootstrap"."""
    replicates: int = 0
    failures: int = 0

    @property
    def distribution(self) -> str:
        mixture = f"half chi-square({self.df - 1}), half ({self.df})"
        return {
            "chi-square": f"chi-square({self.df})",
            "mixture": mixture,
            "bound": f"at most {mixture}",
            "bootstrap": f"{self.replicates:,} simulations",
        }[self.null]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Fits from the fewest parameters to the most."""

    _fits: dict[str, Fitted]
    _tests: dict[str, Test]
    _seed: int

    @property
    def fits(self) -> Mapping[str, Fitted]:
        """As they were compared: refitted, if they did not share one approximation."""
        return MappingProxyType(self._fits)

    @property
    def tests(self) -> Mapping[str, Test]:
        """By the name of the larger fit."""
        return MappingProxyType(self._tests)

    @property
    def table(self) -> pd.DataFrame:
        """For each fit: df, loglik, aic, delta_aic, weight, and its test against a smaller one."""
        table = aic_table(self._fits)
        tests = [(t.against, t.statistic, t.p_value) for t in self._tests.values()]
        return table.join(
            pd.DataFrame(tests, list(self._tests), ["against", "statistic", "p_value"])
        )

    def _blocks(self) -> Iterator[Block]:
        table = self.table
        for quantity in ("loglik", "df", "aic", "delta_aic", "weight"):
            yield Block(
                quantity, list(self._fits), None, Estimates.bare(table[quantity].to_numpy(float))
            )
        for name, test in self._tests.items():
            figures = Estimates.bare(np.array([test.statistic])).tested(np.array([test.p_value]))
            yield Block("test", [f"{name} against {test.against}"], None, figures)

    def _account(self) -> Account:
        table, first = self.table, next(iter(self._fits.values()))
        best = str(table["aic"].idxmin())
        findings = [f"AIC favours {best}, with {table['weight'].max():.0%} of the weight."]
        for name, test in self._tests.items():
            if np.isfinite(test.p_value):
                verdict = "fits better than" if test.p_value < 0.05 else "is no clear gain on"
                findings.append(
                    f"By likelihood ratio, {name} {verdict} {test.against} ({p_is(test.p_value)})."
                )
        ranks = [
            Row(
                [
                    name,
                    f"{df:.0f}",
                    f"{loglik:,.3f}",
                    f"{aic:,.2f}",
                    f"{delta:,.2f}",
                    f"{weight:.3f}",
                ],
                name == best,
            )
            for name, (df, loglik, aic, delta, weight) in zip(
                self._fits, table.iloc[:, :5].to_numpy(), strict=True
            )
        ]
        tests = [
            Row(
                [name, t.against, t.distribution, f"{t.statistic:,.2f}", probability(t.p_value)],
                t.p_value < 0.05,
            )
            for name, t in self._tests.items()
        ]
        models = [Row([name, fit._words.model]) for name, fit in self._fits.items()]
        tables = [
            Grid("Models", ["Name", "Model"], models, labels=2),
            Grid(
                "Ranking",
                ["Model", "Parameters", "Log-likelihood", "AIC", "Above best", "Weight"],
                ranks,
            ),
        ]
        if tests:
            headers = ["Model", "Against", "Null distribution", "Statistic", "p"]
            tables.append(Grid("Likelihood-ratio tests", headers, tests, labels=3))
        title = f"Comparison of {len(self._fits)} models of {first._words.response}"
        return Account(title, f"{self.n:,} rows; by {self._how}", findings, tables, self._methods())

    @property
    def _how(self) -> str:
        # The fullest description is that of a fit with random effects.
        return max((fit._words.method for fit in self._fits.values()), key=len)

    def _methods(self) -> str:
        said = [
            f"We fitted {listed((fit._words.model for fit in self._fits.values()), most=12)} to "
            f"the same {self.n:,} records by {self._how}, and ranked them by AIC (Akaike 1974), "
            "counting every variance as a parameter."
        ]
        nulls = {test.null for test in self._tests.values()}
        if nulls:
            said.append("Nested models were compared by likelihood-ratio tests.")
        if nulls & {"mixture", "bound"}:
            said.append(
                "Where the smaller model puts a variance at zero, the statistic was referred to an "
                "equal mixture of chi-squares (Self and Liang 1987; Stram and Lee 1994)"
                + ", which is conservative for several variances" * ("bound" in nulls)
                + "."
            )
        if simulated := [name for name, test in self._tests.items() if test.null == "bootstrap"]:
            said.append(
                f"For {listed(simulated)}, both models were refitted to "
                f"{self._tests[simulated[0]].replicates:,} data sets simulated from the smaller "
                f"(random seed {self._seed})."
            )
        return " ".join(said)

    def _plots(self) -> Mapping[str, Plot]:
        return {"aic": Plot(self._draw, "Each model's AIC above the best, with its weight.")}

    def _draw(self) -> "Figure":
        from fitscape.display.style import COLOURS, panels, shortened

        table = self.table.sort_values("aic")
        figure, (panel,) = panels(1, height=0.6 + 0.25 * len(table))
        bars = panel.barh(range(len(table)), table["delta_aic"], 0.6, color=COLOURS[0])
        panel.bar_label(bars, [f"{weight:.0%}" for weight in table["weight"]], padding=3)
        panel.set_yticks(range(len(table)), [shortened(name, 30) for name in table.index])
        panel.margins(x=0.15)
        panel.invert_yaxis()
        panel.set_xlabel("AIC above the best model")
        return figure
