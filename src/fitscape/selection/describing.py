"""Words that every report on selection uses for its data and its scale."""

from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.account import plus_minus
from fitscape.engine.estimates import Estimates
from fitscape.models.sample import Request
from fitscape.selection.population import Scaling
from fitscape.selection.settings import Uncertainty
from fitscape.tables.origin import Origin
from fitscape.tables.wording import counted, listed

UNITS = {"sd": "SD", "mean": "trait mean", "none": "trait unit"}
_MOST_NAMED = 5


@dataclass(frozen=True)
class Study:
    """What was asked, as a report needs it."""

    request: Request
    origin: Origin
    scaling: Scaling
    uncertainty: Uncertainty
    dropped: int
    """Rows with missing values."""
    skipped: int
    """Groups without an estimate."""

    @property
    def unit(self) -> str:
        return UNITS[self.scaling.scale]

    @property
    def subject(self) -> str:
        """The traits, for a title."""
        traits = self.request.traits
        return listed(traits) if len(traits) <= 3 else counted(len(traits), "trait")

    @property
    def by(self) -> str:
        return listed(self.request.by)

    @property
    def individuals(self) -> str:
        if self.request.means:
            return f"{listed(self.request.means)} means"
        return "records" if self.request.cluster or self.request.random else "individuals"

    def subtitle(self, n: int, groups: int) -> str:
        parts = [f"Fitness: {listed(self.request.fitness)}", f"{n:,} {self.individuals}"]
        if groups:
            parts[-1] += f" in {counted(groups, 'group')} by {self.by}"
        errors = self.uncertainty.errors.replace("hc3", "HC3").replace("_fixed_traits", "")
        clusters = f" over {listed(self.request.cluster)}" * bool(self.request.cluster)
        parts.append(f"{errors} errors{clusters}")
        return "; ".join(parts + self.origin.said())

    def data_sentences(self, n: int) -> list[str]:
        request = self.request
        where = f", restricted to those with {request.where}" if request.where else ""
        sentences = [
            f"We measured selection on {listed(request.traits, most=12)} in {n:,} "
            f"{self.individuals}{where}."
        ]
        left_out = [f"{counted(self.dropped, 'row')} with missing values"] * bool(self.dropped)
        left_out += [f"{counted(self.skipped, 'group')} with no estimate"] * bool(self.skipped)
        if left_out:
            sentences.append(f"We left out {listed(left_out)}.")
        if request.means:
            sentences.append(
                f"Traits and fitness were averaged for each {listed(request.means)} before they "
                "were standardised (Rausher 1992)."
            )
        if request.missing_fitness == "zero":
            sentences.append("Blank fitness was taken to be zero.")
        return sentences

    def scale_sentence(self) -> str:
        return {
            "sd": "Traits were centred and divided by their standard deviations.",
            "mean": "Traits were centred and divided by their means (Hereford et al. 2004).",
            "none": "Traits were centred and left in their own units.",
        }[self.scaling.scale]

    def errors_sentence(self) -> str:
        clusters = self.request.cluster
        unit = f"whole levels of {listed(clusters)}" if clusters else self.individuals
        return self.uncertainty.described(unit)


def with_error(name: str, estimates: Estimates, i: int, first: bool) -> str:
    """Only the first figure of a list says what it is."""
    figures = plus_minus(estimates.value[i], estimates.std_error[i])
    return f"{name} = {figures} SE" if first else figures


def clear(estimates: Estimates) -> list[int]:
    """The terms that differ from zero at the 5% level, the clearest first."""
    found = np.flatnonzero(estimates.p_value < 0.05)
    strength: Floats = np.abs(estimates.value[found]) / np.maximum(
        estimates.std_error[found], 1e-300
    )
    return [int(i) for i in found[np.argsort(-strength, kind="stable")]]


def direction(beta: Estimates, traits: tuple[str, ...]) -> str:
    """A clause that says what directional selection favoured."""
    if np.isnan(beta.std_error).all():
        return "the errors of beta could not be estimated"
    found = clear(beta)
    if not found:
        return "no directional selection was detected"
    favoured = [
        f"{'higher' if beta.value[i] > 0 else 'lower'} {traits[i]} "
        f"({with_error('beta', beta, i, place == 0)})"
        for place, i in enumerate(found)
    ]
    clause = f"selection favoured {listed(favoured, most=_MOST_NAMED)}"
    if len(traits) >= 20:
        clause += f"; chance alone would pick out about {len(traits) / 20:,.0f} of {len(traits):,}"
    return clause


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
