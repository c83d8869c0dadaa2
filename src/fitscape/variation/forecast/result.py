"""The result of fs.forecast."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fitscape.display.account import Account, Grid, Row, plus_minus
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import HEADERS, Block, as_columns
from fitscape.engine.estimates import Estimates
from fitscape.tables.errors import OptionError
from fitscape.variation.derived import DRAWS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SAID = 6
_PARTS = {
    "direct_response": "Direct",
    "correlated_response": "Correlated",
    "robertson_price": "Robertson-Price",
}


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(Result):
    """The change in each trait's mean in one generation, in its own units."""

    traits: tuple[str, ...]
    _found: dict[str | None, dict[str, Estimates]]
    _methods: str
    _share: float

    @property
    def groups(self) -> "dict[str, Forecast]":
        return {k: replace(self, _found={k: v}) for k, v in self._found.items() if k is not None}

    def _series(self, quantity: str) -> "pd.Series[float]":
        if len(self._found) > 1 and None not in self._found:
            raise OptionError("Each group has its own forecast. Use tidy(), or one of groups.")
        found = next(iter(self._found.values()))
        if quantity not in found:
            raise OptionError("That needs fitness among the traits of the animal model.")
        return pd.Series(found[quantity].value, self.traits, name=quantity, copy=True)

    @property
    def response(self) -> "pd.Series[float]":
        return self._series("response")

    @property
    def direct(self) -> "pd.Series[float]":
        """The part that comes from selection on the trait itself."""
        return self._series("direct_response")

    @property
    def correlated(self) -> "pd.Series[float]":
        """The part that comes from selection on the others."""
        return self._series("correlated_response")

    @property
    def robertson_price(self) -> "pd.Series[float]":
        """Each trait's genetic covariance with relative fitness."""
        return self._series("robertson_price")

    def _blocks(self) -> Iterable[Block]:
        for group, found in self._found.items():
            yield from (Block(name, self.traits, group, e) for name, e in found.items())

    def _account(self) -> Account:
        said, rows, grouped = [], [], list(self._found) != [None]
        for group, found in self._found.items():
            block = Block("", self.traits, group, found["response"])
            others = [found[name] for name in _PARTS if name in found]
            for k in range(len(self.traits)):
                cells = [
                    plus_minus(e.value[k], e.std_error[k]).removesuffix(" ± -") for e in others
                ]
                rows.append(Row([*[group or "all"] * grouped, *block.cells(k), *cells]))
                if group is None or None not in self._found:
                    said.append(f"In {group}: " * bool(group) + _sentence(block, k, found))
        headers = [*["Group"] * grouped, "Trait", "Response", *HEADERS[1:]]
        headers += [title for name, title in _PARTS.items() if name in found]
        grid = Grid(
            "Change in one generation", headers, rows, "In each trait's units.", 1 + grouped
        )
        methods = (
            f"{self._methods} The response to selection was predicted as Gβ (Lande 1979)"
            + ", halved since it acts in one sex" * (self._share < 1)
            + f". Its errors and intervals are from {DRAWS:,} independent draws of G and of β."
            * bool(np.isfinite(block.estimates.std_error).any())
        ).strip(" .") + "."
        if "robertson_price" in found:
            methods += (
                " Beside it is each trait's additive genetic covariance with relative fitness "
                "(Robertson 1966; Price 1970)."
            )
        subtitle = "The change in each trait's mean in one generation, in its own units"
        return Account("Forecast", subtitle, said[:_MOST_SAID], [grid], methods)

    def _plots(self) -> Mapping[str, Plot]:
        return {"response": Plot(self._draw, "The response and its parts, with 95% intervals.")}

    def _draw(self) -> "Figure":
        from fitscape.display.forest import forest

        rows = [(group, name) for group, found in self._found.items() for name in found]
        if len(self._found) > 1:
            rows = [(group, name) for group, name in rows if name == "response"]
        labels = [
            (group or "all") if len(self._found) > 1 else _PARTS.get(name, "Total")
            for group, name in rows
        ]
        columns = {}
        for k, trait in enumerate(self.traits[:12]):
            figures = [as_columns(self._found[g][name])[k] for g, name in rows]
            columns[f"Change in {trait}"] = [
                Block("", labels, None, Estimates(*np.transpose(figures)))
            ]
        return forest(columns)


def _sentence(block: Block, k: int, found: dict[str, Estimates]) -> str:
    trait, value, _, ends = block.cells(k)
    said = f"The mean of {trait} should change by {value} a generation"
    said += f" (95% interval {ends})" * bool(np.isfinite(block.estimates.lower[k]))
    if (other := found.get("robertson_price")) and (
        abs(other.value[k] - block.estimates.value[k])
        > 2 * np.hypot(other.std_error[k], block.estimates.std_error[k])
    ):
        instead = plus_minus(other.value[k], other.std_error[k])
        said += (
            f". Its genetic covariance with fitness says {instead} instead, which points to "
            "something unmeasured that affects both"
        )
    return f"{said}."
