"""A kind of study made of a function of `fs.simulate` and the analysis that suits its table."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fitscape.planning.power.study import Figures, Replicate, Study, keywords_of, seed_from
from fitscape.tables.errors import OptionError
from fitscape.tables.wording import listed, shown

Analyse = Callable[[pd.DataFrame, Mapping[str, Any]], Mapping[str, Figures]]
"""Takes a simulated table, and every keyword of its design."""


def from_simulator(
    simulator: Callable[..., pd.DataFrame],
    analyse: Analyse,
    methods: str,
    *,
    ranks: Mapping[str, Collection[int]] | None = None,
    main: Sequence[str] = (),
    choices: Mapping[str, Sequence[object]] | None = None,
    square: Collection[str] = (),
    untested: str = "",
) -> Study:
    """`choices` are further keywords, for the analysis: the values of each, its default first."""
    usual, options = keywords_of(simulator), choices or {}

    def prepare(**keywords: Any) -> Replicate:
        for keyword, allowed in options.items():
            if keywords[keyword] not in allowed:
                raise OptionError(
                    f"{keyword} must be {listed(map(repr, allowed), last='or')}, not "
                    f"{shown(keywords[keyword])}."
                )
        design = {keyword: keywords[keyword] for keyword in usual}
        simulator(**design, seed=0)  # so that a bad value is refused before any long work

        def replicate(rng: np.random.Generator) -> Mapping[str, Figures]:
            return analyse(simulator(**design, seed=seed_from(rng)), keywords)

        return replicate

    defaults = usual | {keyword: allowed[0] for keyword, allowed in options.items()}
    methods = f"Each came from fitscape.simulate.{simulator.__name__}. {methods}"
    return Study(
        simulator.__name__,
        defaults,
        prepare,
        methods,
        ranks or {},
        main,
        square=square,
        untested=untested,
    )
