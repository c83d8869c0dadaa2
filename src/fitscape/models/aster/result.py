"""The result of fs.aster."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import Account
from fitscape.display.result import Plot
from fitscape.display.tidy import FIGURES, Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.lives.families import spread_of
from fitscape.engine.lives.scales import BY_STAGE
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, MOST_VALUES
from fitscape.models.aster.account import account, words
from fitscape.models.aster.cautions import cautions
from fitscape.models.aster.fit import Fit
from fitscape.models.aster.parameters import Parameters
from fitscape.models.aster.prediction import Individuals, scale_of
from fitscape.models.aster.summaries import mean_births, plain_growth
from fitscape.models.expressions import names_in
from fitscape.models.fitted import Fitted, Words, chosen_terms
from fitscape.models.life.history import LifeHistory
from fitscape.models.random.groupings import MODE_COLUMNS
from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, one_of, positive, whole
from fitscape.tables.reading import load
from fitscape.tables.wording import counted


@dataclass(frozen=True, repr=False, eq=False)
class Aster(Fitted):
    """A fitted aster model. Its terms are named like "fitness: leaves"."""

    _parameters: Parameters

    @staticmethod
    def of(parameters: Parameters) -> "Aster":
        model = parameters.model
        with np.errstate(all="ignore"):
            notes = (*model.notes, *cautions(parameters))
        return Aster(len(model.rows), notes, model.origin, parameters)

    @property
    def _fit(self) -> Fit:
        return self._parameters.fit

    @property
    def life(self) -> LifeHistory:
        return self._parameters.life

    @property
    def conditional(self) -> bool:
        return self._fit.structure.conditional

    @property
    def estimate_exists(self) -> bool:
        """False if this is a limiting model; a note then names the stages and groups."""
        return self._fit.best.limit is None

    @property
    def sizes(self) -> "pd.Series[float]":
        """Of the negative binomial stages, given or estimated."""
        return self._spreads("size")

    @property
    def sds(self) -> "pd.Series[float]":
        """Of the normal stages, given or estimated."""
        return self._spreads("sd")

    def _spreads(self, kind: str) -> "pd.Series[float]":
        stages = zip(self.life.stages, self._fit.best.tree.families, strict=True)
        found = {stage.name: spread_of(f) for stage, f in stages if stage.spread == kind}
        return pd.Series(found, dtype=np.float64, name=kind)

    @property
    def variances(self) -> "pd.Series[float]":
        """Of the random effects, on the canonical scale; named like "fitness: sire"."""
        variances = self._parameters.variances
        return variances.series() if variances else pd.Series(dtype=np.float64, name="variance")

    @property
    def modes(self) -> pd.DataFrame:
        """Each level's predicted effects on the canonical scale, which are shrunk towards zero."""
        random = self._fit.best.random
        return random.effects.table() if random else pd.DataFrame(columns=MODE_COLUMNS)

    @property
    def mean_fitness(self) -> float:
        """Of an individual that starts, with any random effects at zero."""
        return float(self._parameters.mean_fitness.value[0])

    @property
    def additive_variance(self) -> float:
        """For lifetime fitness, on its own scale. The tidy table has its error and interval."""
        if self._parameters.additive is None:
            raise OptionError("The additive variance needs relatives. Set sire, or related.")
        return float(self._parameters.additive[0].value[0])

    def predict(
        self, new: object = None, *, scale: str = "fitness", random: bool | Names = True
    ) -> pd.DataFrame:
        """For each row: estimate, std_error, and a 95% interval from lower to upper.

        Parameters
        ----------
        new
            A table or a path with the covariates, and no stages; by default the fitted rows.
        scale
            "fitness", for each individual that starts. Or, with a column for each stage under each
            heading: "mean" (mu), "conditional_mean" (xi, for each unit of the stage before),
            "canonical" (phi) or "conditional_canonical" (theta).
        random
            Which groupings' effects to include: by default those whose columns are there, and the
            rest are zero. A level that the fit never saw has effects of zero and a wider interval.
        """
        return self._predict(new, one_of("scale", scale, ("fitness", *BY_STAGE)), random)

    def growth_rate(self, new: object = None, *, random: bool | Names = True) -> pd.DataFrame:
        """Lambda, at which the births of each age, divided by lambda to that age, add up to 1.

        The births are the stages of fitness. By default there is one row, for their means over all
        individuals; with `new` there is one for each of its rows, as in `predict`.
        """
        if not self._parameters.has_ages:
            raise OptionError(
                "The growth rate needs every stage of fitness to be a count with an age above 0: "
                "the time from the parent's birth until these offspring are at that same point."
            )
        if new is not None:
            return self._predict(new, "growth_rate", random)
        return pd.DataFrame(_figures(self._parameters.growth_rate), ["population"])

    def _predict(self, new: object, scale: str, random: bool | Names) -> pd.DataFrame:
        fit, model, predictor = self._fit, self._parameters.model, self._parameters.predictor
        used = chosen_terms(random, [grouping.term.name for grouping in fit.structure.groupings])
        if new is None:
            who, index = Individuals.fitted(fit, used), model.index
        else:
            table = load(new, names_in(entry.text for entry in model.entries), individuals=False)
            if random is True:
                groupings = [fit.structure.groupings[t].term.grouping for t in used]
                present = [
                    all(table.find(c) is not None for n in g for c in n.columns())
                    for g in groupings
                ]
                used = list(compress(used, present))
            who, index = (
                Individuals.new(fit, model, table, used),
                table.index(np.arange(len(table))),
            )
        figures = _figures(predictor.each(who, scale_of(self.life, scale)))
        if np.isnan(figures["estimate"][:, who.known]).any():
            with np.errstate(all="ignore"):
                means = predictor.values(fit.best, who, scale_of(self.life, "conditional_mean"))
            if past := int((~np.isfinite(means[:, who.known])).any(axis=0).sum()):
                warnings.warn(
                    f"In {counted(past, 'row')} the effects pass the negative binomial's pole, or "
                    "the mean overflows, so there is no prediction.",
                    stacklevel=3,
                )
        if scale not in BY_STAGE:
            return pd.DataFrame({name: values[0] for name, values in figures.items()}, index)
        columns = pd.MultiIndex.from_product(
            [list(figures), self.life.names], names=[None, "stage"]
        )
        return pd.DataFrame(np.concatenate(list(figures.values())).T, index, columns)

    def residuals(self) -> pd.DataFrame:
        """Pearson residuals, a column for each stage; blank where it was not reached."""
        index = self._parameters.model.index
        return pd.DataFrame(self._parameters.pearson.T, index, list(self.life.names), copy=True)

    def profile(self, values: Iterable[float], stage: str | None = None) -> "pd.Series[float]":
        """The log-likelihood at these values of an estimated size or SD, refitting the rest."""
        profile, names = self._fit.profile, [self.life.names[j] for j in self._fit.pooled.estimated]
        if profile is None:
            raise OptionError("No size or SD was estimated. Leave it out of its stage, and refit.")
        k = names.index(one_of("stage", stage or (names[0] if len(names) == 1 else None), names))
        given = [positive("Each of values", value) for value in values]
        logliks = [profile.along(k, np.log(value)).fit.loglik for value in given]
        return pd.Series(logliks, pd.Index(given, name=names[k]), name="loglik")

    def simulate(
        self, replicates: int | None = None, *, new_effects: bool = True, seed: int = DEFAULT_SEED
    ) -> pd.DataFrame:
        """New life histories for the fitted rows, a column for each stage.

        With `replicates` they are stacked, and the first level of the index counts them. Random
        effects are drawn afresh, unless `new_effects` is False.
        """
        most = min(MOST_REPLICATES, MOST_VALUES // self._fit.y.size)
        count = 1 if replicates is None else whole("replicates", replicates, 1, most)
        rng, index = np.random.default_rng(whole("seed", seed, 0)), self._parameters.model.index
        y = np.hstack([self._fit.draw(rng, new_effects=new_effects) for _ in range(count)])
        if replicates is not None:
            levels = [range(1, count + 1), index.to_flat_index()]
            index = pd.MultiIndex.from_product(levels, names=["replicate", None])
        stages = zip(self.life.stages, y, strict=True)
        columns = {s.name: row if s.spread == "sd" else row.astype(np.int64) for s, row in stages}
        table = pd.DataFrame(columns, index)
        table.attrs["simulated"] = True
        return table

    @property
    def _names(self) -> Sequence[str]:
        return self._fit.structure.names

    @property
    def _beta(self) -> Floats:
        return self._parameters.beta

    @property
    def _covariance(self) -> Floats:
        return self._parameters.covariance

    def _refitted(self, rng: np.random.Generator) -> "Aster":
        old, fit = self._parameters, self._fit.refit(self._fit.draw(rng))
        parameters = Parameters(old.model, fit, old.predictor.expected_information)
        return Aster(self.n, (), self._origin, parameters)

    def _main_figures(self) -> "pd.Series[float]":
        # Errors would take longer than the refit, but only they show what a limit leaves open.
        predictor, best = self._parameters.predictor, self._fit.best
        births = mean_births(predictor, best)
        figures = {"mean fitness": self.mean_fitness if best.limit else float(births.sum())}
        if self._parameters.additive:
            figures["additive variance"] = self.additive_variance
        if self._parameters.has_ages:
            figures["growth rate"] = plain_growth(predictor, births).item()
        for j in self._fit.pooled.estimated:
            stage = self.life.stages[j]
            figures[f"{stage.spread} of {stage.name}"] = spread_of(self._fit.best.tree.families[j])
        if self._parameters.variances:
            figures |= {f"variance of {name}": value for name, value in self.variances.items()}
        return pd.Series(figures | dict(zip(self._names, self._beta, strict=True)))

    @property
    def _words(self) -> Words:
        return words(self._parameters)

    def _blocks(self) -> Iterator[Block]:
        parameters = self._parameters
        yield from parameters.blocks.values()
        for name, estimates in parameters.by_level.items():
            for k, level in enumerate(parameters.profiles.factors[name].levels):
                yield Block("fitness", [name], level, estimates.part([k]))

    def _account(self) -> Account:
        return account(self._parameters)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.models.aster.figures import plots

        return plots(self._parameters)


def _figures(e: Estimates) -> dict[str, Floats]:
    return dict(zip(FIGURES, (e.value, e.std_error, e.lower, e.upper), strict=False))
