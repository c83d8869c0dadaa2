"""The result of fs.surface."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from types import MappingProxyType

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.display.account import Account
from fitscape.display.result import Plot
from fitscape.display.tidy import FIGURES, Block, as_columns
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, MOST_VALUES, Runner
from fitscape.models.fitted import Fitted, Words
from fitscape.models.sample import Reader
from fitscape.models.slopes import Slopes
from fitscape.selection.describing import Study
from fitscape.selection.population import SCALES, check_true_zero
from fitscape.selection.surface import account, optimum
from fitscape.selection.surface.gradients import DEFINITIONS, Asked, Found, find
from fitscape.selection.surface.gradients_result import (
    SurfaceGradients,
    failure_notes,
    sentence_for,
)
from fitscape.selection.surface.methods import family_in_words, methods
from fitscape.selection.surface.new_rows import NewRows
from fitscape.selection.surface.optimum import Optimum
from fitscape.selection.surface.part import Part
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of, whole
from fitscape.tables.wording import listed

_REPLICATES = 200
_MOST_GAMMA_PRINTED = 4


@dataclass(frozen=True, eq=False)
class _Whole:
    parts: dict[str | None, Part]

    @property
    def loglik(self) -> float:
        return sum(part.solved.score.loglik for part in self.parts.values())

    @property
    def df(self) -> float:
        return sum(part.solved.score.df for part in self.parts.values())


@dataclass(frozen=True, repr=False, eq=False)
class Surface(Fitted):
    """Expected fitness as a function of traits.

    Its `coefficients` are on the scale of the link, for traits in SDs. They are not gradients.
    """

    _study: Study
    _parts: dict[str | None, Part]
    _reader: Reader
    _places: dict[str | None, Ints]
    """Of each part's rows, in the reader's index."""

    @property
    def _first(self) -> Part:
        return next(iter(self._parts.values()))

    @property
    def traits(self) -> tuple[str, ...]:
        return self._study.request.traits

    @property
    def shape(self) -> str:
        return self._first.settings.shape

    @property
    def family(self) -> str:
        """It is "aster" for a life history."""
        return self._first.observed.family

    @property
    def groups(self) -> "Mapping[str, Surface]":
        return MappingProxyType(
            {
                name: replace(self, n=len(part.population.W), _parts={name: part})
                for name, part in self._parts.items()
                if name is not None
            }
        )

    @property
    def fits(self) -> "Mapping[str, Surface]":
        """The same data under each shape that can be fitted."""
        found = {}
        for shape in self._first.shapes:
            if shape != "flat" and all(shape in part.shapes for part in self._parts.values()):
                parts = {
                    name: Part(part.shapes[shape], replace(part.settings, shape=shape))
                    for name, part in self._parts.items()
                }
                found[shape] = replace(self, _parts=parts)
        return MappingProxyType(found)

    def gradients(
        self,
        *,
        errors: str = "full",
        replicates: int | None = None,
        scale: str = "sd",
        definition: str = "average",
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> SurfaceGradients:
        """Beta and gamma: the average derivatives of relative fitness over the individuals.

        Parameters
        ----------
        errors
            "full" undoes a spline's shrinkage, and allows for the sampling of individuals. "delta"
            and "bootstrap" take the traits and the smoothing as fixed, as R's gsg does.
        replicates
            Of a parametric bootstrap; 200 by default. With "full", giving it asks for a bootstrap
            in place of the delta method, as pursuit always does.
        scale
            For traits in units of their "sd" or their "mean", or in their own ("none").
        definition
            "regression" gives instead the least-squares beta of the fitted values, and
            "regression_without_covariates" the same with the covariates left out of that step.
        seed, n_jobs
            By default those of the surface.
        """
        if one_of("errors", errors, ("full", "delta", "bootstrap")) == "delta" and replicates:
            raise OptionError("replicates is for the bootstrap. Leave it out, or errors.")
        count = {"full": self._usual.replicates, "delta": 0, "bootstrap": _REPLICATES}[errors]
        count = (
            count if replicates is None else whole("replicates", replicates, 20, MOST_REPLICATES)
        )
        one_of("definition", definition, DEFINITIONS)
        usual = self._usual.runner
        runner = Runner(usual.seed if seed is None else seed, n_jobs or usual.n_jobs)
        asked = Asked(definition, errors, count, one_of("scale", scale, SCALES), runner)
        for part in self._parts.values() if scale == "mean" else ():
            check_true_zero(self.traits, part.population.x, part.population.rows)
        found = self._found if asked == self._usual else self._find(asked)
        notes = (*self.notes, *failure_notes(found, count))
        said = f"{self._methods} {sentence_for(asked, self.shape)}"
        return SurfaceGradients(
            self.n,
            notes,
            self._origin,
            self.traits,
            scale,
            found,
            self._subtitle,
            said,
            self._words.response,
        )

    def _slopes(self) -> dict[str | None, Slopes]:
        return self.gradients()._slopes()

    @property
    def _usual(self) -> Asked:
        settings = self._first.settings
        replicates = settings.replicates or _REPLICATES * (self.shape == "pursuit")
        return Asked("average", "full", replicates, "sd", settings.runner)

    def _find(self, asked: Asked) -> dict[str | None, Found]:
        return {name: find(part, asked) for name, part in self._parts.items()}

    @cached_property
    def _found(self) -> dict[str | None, Found]:
        return self._find(self._usual)

    def optimum(self) -> Optimum:
        """The stationary point: its kind, its uncertainty, and whether it lies among the data."""
        return Optimum(self.n, self.notes, self._origin, self._parts, self._subtitle, self._methods)

    def predict(self, new: object = None) -> pd.DataFrame:
        """Expected fitness for each row: estimate, std_error, and a 95% interval.

        `new` is a table or a path with the traits, any `by` columns, and all the covariates or
        none, which puts them at their means. Random effects are at zero. By default it is the
        fitted rows, with their own covariates and random effects.
        """
        if new is None:
            own = (
                p.predict(p.observed.points, p.solved.estimate.random) for p in self._parts.values()
            )
            return self._by_row([_figures(estimates) for estimates in own], FIGURES[:4])
        rows = NewRows.of(new, self._study.request, self._reader, self._parts, covariates=True)
        found = np.full((len(rows.index), 4), np.nan)
        for part, at, points in rows.points(self._parts):
            found[at] = _figures(part.predict(points))
        return pd.DataFrame(found, rows.index, list(FIGURES[:4]))

    def landscape(self, new: object = None) -> pd.DataFrame:
        """Mean fitness if the population's mean phenotype moved, and all individuals with it.

        `new` holds the mean phenotypes. By default they reach one SD each way: on a grid for one
        or two traits, and for more, along each trait in turn.
        """
        k, names = len(self.traits), list(self._parts)
        if new is None:
            steps = np.linspace(-1, 1, 21 if k == 1 else 11)
            shifts = np.array([*product(steps, repeat=k)]) if k < 3 else np.kron(np.eye(k), steps).T
            x = np.vstack([p.scale[0] + p.scale[1] * shifts for p in self._parts.values()])
            group = np.repeat(np.arange(len(names)), len(shifts))
            rows = NewRows(x, None, group, pd.RangeIndex(len(x)))
        else:
            rows = NewRows.of(new, self._study.request, self._reader, self._parts, covariates=False)
        found = np.full((len(rows.index), 4), np.nan)
        for part, at, points in rows.points(self._parts):
            found[at] = _figures(part.landscape(points.z))
        table = pd.DataFrame(np.hstack([rows.x, found]), rows.index, [*self.traits, *FIGURES[:4]])
        if None not in self._parts:
            labels = [[*names, None][g] for g in rows.group]
            table.insert(0, "group", pd.Series(labels, rows.index), allow_duplicates=True)
        return table

    def residuals(self) -> "pd.Series[float]":
        """Pearson's."""
        own = [part.solved.residuals[:, None] for part in self._parts.values()]
        return self._by_row(own, ["residual"])["residual"]

    def simulate(self, replicates: int = 1, *, seed: int = DEFAULT_SEED) -> pd.DataFrame:
        """New fitness for the fitted rows, a column for each replicate."""
        count = whole("replicates", replicates, 1, min(MOST_REPLICATES, MOST_VALUES // self.n))
        rng = np.random.default_rng(whole("seed", seed, 0))
        own = [
            np.column_stack(
                [p.observed.with_response(p.solved.draw(rng)).population.W for _ in range(count)]
            )
            for p in self._parts.values()
        ]
        return self._by_row(own, [f"simulated_{k + 1}" for k in range(count)])

    def _by_row(self, own: list[Floats], names: Sequence[str]) -> pd.DataFrame:
        places = np.concatenate([self._places[name] for name in self._parts])
        order = np.argsort(places)
        return pd.DataFrame(
            np.concatenate(own)[order], self._reader.index[places[order]], list(names)
        )

    @property
    def _fit(self) -> _Whole:
        return _Whole(self._parts)

    @property
    def _names(self) -> Sequence[str]:
        return [
            f"{name}: " * (len(self._parts) > 1) + term
            for name, part in self._parts.items()
            for term in account.coefficient_names(part)
        ]

    @property
    def _beta(self) -> Floats:
        return np.concatenate([part.solved.estimate.parameters for part in self._parts.values()])

    @property
    def _covariance(self) -> Floats:
        from scipy.linalg import block_diag

        solved = (part.solved for part in self._parts.values())
        roots = [
            s.errors(np.eye(len(s.root)), lambda estimate: estimate.parameters) for s in solved
        ]
        return np.asarray(block_diag(*(root @ root.T for root in roots)), np.float64)

    def _refitted(self, rng: np.random.Generator) -> "Surface":
        parts = {k: part.refitted(part.solved.draw(rng), rng) for k, part in self._parts.items()}
        return replace(self, notes=(), _parts=parts)

    def _main_figures(self) -> "pd.Series[float]":
        found = {k: find(part, self._usual, with_errors=False) for k, part in self._parts.items()}
        blocks = (b for name, own in found.items() for b in own.blocks(self.traits, name).values())
        return pd.Series(
            {
                f"{b.group}: " * bool(b.group) + f"{b.quantity} {term}": value
                for b in blocks
                for term, value in zip(b.terms, b.estimates.value, strict=True)
            }
        )

    @property
    def _methods(self) -> str:
        return methods(self._study, self._parts)

    @property
    def _words(self) -> Words:
        return Words(
            self._study.request.fitness[0], self.shape, "maximum likelihood", self._methods
        )

    @property
    def _subtitle(self) -> str:
        study, family = self._study, family_in_words(self._first)
        parts = [f"Fitness: {study.request.fitness[0]} ({family})", f"{self.shape} surface"]
        parts.append(
            f"{self.n:,} {study.individuals}" + f" by {study.by}" * (None not in self._parts)
        )
        return "; ".join(parts + study.origin.said())

    def _blocks(self) -> Iterator[Block]:
        for name, part in self._parts.items():
            yield from self._found[name].blocks(self.traits, name).values()
            plain = part.least_squares
            for quantity in ("beta", "gamma"):
                if estimates := plain.estimates.get(quantity):
                    yield Block(f"least_squares_{quantity}", plain.terms(quantity), name, estimates)
            yield from optimum.blocks({name: part})
            yield from filter(
                None, (account.ridge_block(part, name), account.variance_block(part, name))
            )
            for quantity in ("loglik", "df", "aic"):
                values = np.array(
                    [getattr(solved.score, quantity) for solved in part.shapes.values()], float
                )
                yield Block(quantity, list(part.shapes), name, Estimates.bare(values))
            for quantity, values in zip(("trait_mean", "trait_sd"), part.scale, strict=True):
                yield Block(quantity, self.traits, name, Estimates.bare(values))

    def _account(self) -> Account:
        parts, found = self._parts, self._found
        said = [self._methods, sentence_for(self._usual, self.shape)]
        said.append(
            "Beside them are the least-squares gradients of Lande and Arnold (1983), with "
            "jackknife errors. Shapes were compared by AIC (Akaike 1974)."
        )
        said += [optimum.METHODS] * any(part.turnings for part in parts.values())
        tables = account.tables(parts, found, brief=len(self.traits) <= _MOST_GAMMA_PRINTED)
        return Account(
            f"Fitness surface of {listed(self.traits, most=3)}",
            self._subtitle,
            account.findings(parts, found),
            tables,
            " ".join(said),
        )

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.selection.surface.figures import plots

        return plots(self._parts, lambda: self._found)


def _figures(e: Estimates) -> Floats:
    return as_columns(e)[:, :4]
