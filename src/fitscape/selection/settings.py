"""How the uncertainty of an analysis is to be measured."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import MOST_REPLICATES, Runner
from fitscape.engine.resampling import Batch, Bootstrap, Jackknife, Plan, Units
from fitscape.selection.population import Target
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of, whole
from fitscape.tables.wording import counted

ERRORS = ("jackknife", "classical", "hc3", "bootstrap")
FROM_ASTER = ("aster", "aster_fixed_traits")
BOOTSTRAP_REPLICATES = 2000
FEW_CLUSTERS = 15

Notes = dict[str, str]
"""Sentences by topic, so that many groups with one trouble can share a note."""


@dataclass(frozen=True)
class Uncertainty:
    errors: str
    replicates: int
    runner: Runner

    @staticmethod
    def of(
        errors: str, allowed: tuple[str, ...], replicates: int | None, runner: Runner
    ) -> "Uncertainty":
        one_of("errors", errors, allowed)
        if replicates is None:
            return Uncertainty(errors, BOOTSTRAP_REPLICATES, runner)
        if errors != "bootstrap":
            raise OptionError(
                f"replicates is the number of bootstrap resamples, but errors is {errors!r}. "
                "Set errors to 'bootstrap', or leave replicates out."
            )
        return Uncertainty(errors, whole("replicates", replicates, 20, MOST_REPLICATES), runner)

    @property
    def robust(self) -> bool:
        return self.errors != "classical"

    def plan(self, target: Target, most: int, least: int) -> Plan:
        """A jackknife of more than `most` units leaves out blocks, at least `least` a group."""
        if self.errors == "bootstrap":
            population = target.population
            units = Units.of(population.group, population.cluster)
            return Bootstrap(units, self.replicates, population.cluster is not None)
        return self.jackknife(target, most, least)

    def jackknife(self, target: Target, most: int, least: int) -> Jackknife:
        population = target.population
        units = Units.of(population.group, population.cluster)
        if units.count > most:
            wanted = np.maximum(units.sizes * most // units.count, least)
            if target.focus is not None and len(wanted) > 1:
                # The other groups matter only through the scale that they share.
                wanted = np.where(np.arange(len(wanted)) == target.focus, most, wanted // 10 + 2)
            units = units.blocked(wanted, population.sorting_key(), self.runner.seed)
        shares = np.bincount(units.stratum[units.of_row]) / len(units.of_row)
        if target.focus is not None and len(shares) > 1:
            shares[target.focus] = 1
        return Jackknife(units, shares)

    def resample(
        self,
        target: Target,
        plan: Plan,
        statistic: Callable[[Batch], Mapping[str, Floats]],
        values: Mapping[str, Floats],
        df: Mapping[str, int],
        batch: int,
    ) -> tuple[dict[str, Estimates], Notes]:
        """Errors for each of `values`, from the same statistic in every replicate."""
        replicates = self.runner.run(
            lambda rows, rng: statistic(plan.batch(rows, rng)),
            plan.count,
            {name: len(value) for name, value in values.items()},
            batch=batch,
            label=f"{type(plan).__name__} replicates",
        )
        nested = len(plan.units.sizes) > 1
        most_df = (
            np.inf if target.clusters is None else target.clusters - len(target.sizes) ** nested
        )
        estimates = {
            name: plan.summarise(value, replicates[name], min(df[name], most_df))
            for name, value in values.items()
        }
        failures = {name: int(np.isnan(replicates[name]).any(axis=1).sum()) for name in values}
        return estimates, _notes(target, plan, failures)

    def described(self, unit: str) -> str:
        """A sentence for the methods paragraph. `unit` is what is left out or drawn."""
        anew = ", with mean fitness and the traits' scale computed anew each time"
        aster = (
            "Standard errors of S, β and γ use each individual's variance in fitness under an "
            "unconditional aster model with the regression's terms on fitness (Geyer et al. 2007; "
            "Shaw et al. 2008)"
        )
        return {
            "aster": f"{aster}, and a jackknife of its fitted values for the sampling of the "
            "traits; 95% intervals and p-values use Student's t.",
            "aster_fixed_traits": f"{aster}, taking the traits as fixed; 95% intervals and "
            "p-values use Student's t.",
            "jackknife": f"Standard errors are from a jackknife over {unit}{anew} (Mitchell-Olds "
            "and Shaw 1987); 95% intervals and p-values use Student's t, with degrees of freedom "
            "after Satterthwaite (1946).",
            "bootstrap": f"Standard errors, 95% percentile intervals and p-values are from "
            f"{self.replicates:,} bootstrap resamples of {unit}{anew} (random seed "
            f"{self.runner.seed}).",
            "hc3": f"Standard errors are heteroscedasticity-consistent (HC3; MacKinnon and White "
            f"1985), over {unit}; 95% intervals and p-values use Student's t.",
            "classical": "Standard errors, 95% intervals and p-values are those of ordinary least "
            "squares.",
        }[self.errors]


def _notes(target: Target, plan: Plan, failures: Mapping[str, int]) -> Notes:
    notes = {}
    population = target.population
    if isinstance(plan, Bootstrap):
        failed = {name: count for name, count in failures.items() if count}
        main = {name: failed[name] for name in ("beta", "gamma") if name in failed} or failed
        if main:
            counts = ", ".join(f"{name.replace('_', ' ')} in {n:,}" for name, n in main.items())
            notes["failures"] = (
                f"Of {plan.count:,} bootstrap resamples, some had too little variation in traits "
                f"or fitness to give an estimate, and were left out: {counts}."
            )
            if 2 * max(main.values()) >= plan.count:
                notes["failures"] += " Where most failed no error is given; try the jackknife."
    elif plan.count < Units.of(population.group, population.cluster).count:
        notes["blocks"] = (
            f"The jackknife left out {plan.count:,} random blocks in turn, not one "
            f"{'row' if target.cluster is None else 'cluster'} at a time, which changes a standard "
            f"error by about {100 / np.sqrt(2 * plan.count):.1g}%."
        )
    if target.clusters is not None and target.clusters < FEW_CLUSTERS:
        notes["clusters"] = f"Errors from only {counted(target.clusters, 'cluster')} are rough."
    return notes
