"""Power to split selection among episodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape.planning.power.simulated import from_simulator
from fitscape.planning.power.study import Figures, Study, named
from fitscape.selection.episodes.analysis import episodes


def by_name() -> Study:
    return from_simulator(
        simulate.episodes,
        _analyse,
        "Selection was split among the episodes (Arnold and Wade 1984; Wade and Kalisz 1989), "
        "with jackknife errors.",
        ranks={"beta": (1, 2), "correlation": (0, 2), "traits": (0, 1)},
    )


def _analyse(table: pd.DataFrame, _: Mapping[str, Any]) -> dict[str, Figures]:
    stages, traits = list(table.columns[:3]), list(table.columns[3:])
    shares = np.array(table.attrs["truth"]["beta"])
    found = episodes(table, stages, traits, cumulative=False, n_jobs=1)._splits[None]
    terms = [f"{stage}:{trait}" for stage in (*stages, "total") for trait in traits]
    return named("beta", terms, found.estimates["beta"], np.append(shares, shares.sum(axis=0)))
