"""Reading the rows at which a surface is wanted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.engine.surfaces.averages import Points
from fitscape.models.expressions import as_labels, names_in, read
from fitscape.models.sample import Reader, Request
from fitscape.models.terms import new_numbers
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part
from fitscape.tables.errors import DataError
from fitscape.tables.labels import Labels
from fitscape.tables.reading import load
from fitscape.tables.wording import listed, quoted, shown


@dataclass(frozen=True, eq=False)
class NewRows:
    x: Floats
    """(n, k)"""
    covariates: Floats | None
    group: Ints
    """Each row's place among the parts, or -1 if its label is blank."""
    index: "pd.Index[Any]"

    @staticmethod
    def of(
        new: object, request: Request, reader: Reader, parts: Parts, *, covariates: bool
    ) -> "NewRows":
        table = load(new, names_in([*request.traits, *request.by]), individuals=False)
        x = [new_numbers(table, read(table, text), reader.scales) for text in request.traits]
        used = (name for factor in chain(*reader.covariates.terms) for name in factor.columns())
        given = covariates and any(table.find(name) is not None for name in used)
        group = np.zeros(len(table), np.intp)
        if len(parts) > 1 or any(table.find(name) is not None for name in names_in(request.by)):
            labels = reduce(
                Labels.crossed, (as_labels(table, read(table, by)).labels for by in request.by)
            )
            group = labels.among(names := [str(name) for name in parts])
            if (unseen := np.flatnonzero((group < 0) & ~labels.missing)).size:
                raise DataError(
                    f"{listed(request.by)} is {shown(labels.levels[labels.codes[unseen[0]]])} in "
                    f"{table.row(unseen[0])}, which has no surface. There are {quoted(names)}."
                )
        held = reader.covariates.for_new(table)[1:] if given else None
        return NewRows(np.transpose(x), held, group, table.index(np.arange(len(table))))

    def points(self, parts: Parts) -> Iterator[tuple[Part, Ints, Points]]:
        for g, part in enumerate(parts.values()):
            if len(at := np.flatnonzero(self.group == g)):
                points = part.typical(((self.x[at] - part.scale[0]) / part.scale[1]).T)
                if self.covariates is not None:
                    points = replace(points, covariates=part.known(self.covariates[:, at]))
                yield part, at, points
