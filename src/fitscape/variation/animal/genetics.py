"""What an animal model says of inheritance, by name and with intervals."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.joint_tests import UNTESTABLE, JointTest
from fitscape.models.boundary import mixture_p, ratio
from fitscape.tables.errors import EstimationError
from fitscape.variation.animal.fit import Fit
from fitscape.variation.animal.liability import Liability, with_shares


@dataclass(frozen=True, eq=False)
class Genetics:
    fit: Fit

    @property
    def traits(self) -> tuple[str, ...]:
        return self.fit.records.traits

    @property
    def total(self) -> Floats:
        """The weights of the phenotypic matrix."""
        return np.asarray(np.sum(list(self.fit.selectors.values()), axis=0))

    @cached_property
    def liabilities(self) -> dict[int, Liability]:
        """For the traits that have two values, by their places."""
        records = self.fit.records
        kinds = (len(np.unique(y[seen])) for y, seen in zip(records.y, records.seen, strict=True))
        return {k: Liability.of(records, k) for k, count in enumerate(kinds) if count == 2}

    def _term(self, component: str, *traits: str) -> str:
        return ":".join([component, *traits * (len(self.traits) > 1)])

    def _share(self, *components: str) -> Estimates:
        part = np.sum([self.fit.selectors[name] for name in components], axis=0)
        return self.fit.derived.share(part.diagonal().T, self.total.diagonal().T)

    def _correlations(self, weights: Floats) -> Estimates:
        i, j = np.triu_indices(len(self.traits), 1)

        def correlations(M: Floats) -> Floats:
            return np.clip(M[i, j] / np.sqrt(M[i, i] * M[j, j]), -1, 1)

        return self.fit.derived.of(correlations, weights)

    @cached_property
    def blocks(self) -> dict[str, Block]:
        fit, traits, names = self.fit, self.traits, self.fit.names
        observed, liabilities = self._share("additive"), self.liabilities.items()
        shares = {k: own.heritability for k, own in liabilities}
        found = {"heritability": (list(traits), with_shares(observed, shares))}
        if "permanent" in names:
            repeats = {k: own.repeatability for k, own in liabilities if own.repeatability}
            both = with_shares(self._share("additive", "permanent"), repeats)
            found["repeatability"] = list(traits), both
        if shares:
            found["observed_heritability"] = [traits[k] for k in shares], observed.part([*shares])
        pairs = [
            (traits[i], traits[j]) for i, j in zip(*np.triu_indices(len(traits), 1), strict=True)
        ]
        if pairs:
            terms = [":".join(pair) for pair in pairs]
            found["genetic_correlation"] = terms, self._correlations(fit.selectors["additive"])
            found["phenotypic_correlation"] = terms, self._correlations(self.total)
        found["variance"] = [self._term(k, t) for k in names for t in traits], self._variances
        if pairs:
            i, j = np.triu_indices(len(traits), 1)
            weights = np.concatenate([own[i, j] for own in fit.selectors.values()])
            terms = [self._term(name, *pair) for name in names for pair in pairs]
            found["covariance"] = terms, fit.derived.of(lambda sums: sums, weights)
        terms = [f"{t}: " * bool(pairs) + name for t in traits for name in fit.records.fixed.names]
        df = fit.random.degrees_of_freedom(fit.to_coefficients)
        found["coefficient"] = terms, Estimates.from_variance(*fit.beta, df)
        return {k: Block(k, terms, None, e) for k, (terms, e) in found.items()}

    @property
    def _variances(self) -> Estimates:
        fit = self.fit
        weights = np.concatenate([own.diagonal().T for own in fit.selectors.values()])
        e, value = (
            fit.variances.estimates.part(weights.argmax(1).tolist()),
            fit.derived.value(weights),
        )
        return Estimates(
            value, e.std_error, e.lower + value - e.value, e.upper + value - e.value, e.p_value
        )

    @cached_property
    def tests(self) -> dict[str, JointTest]:
        """Of each trait's additive variance, with that trait alone in the model."""
        records, found = self.fit.records, {}
        others = {name: labels for name, labels in records.classes.items() if name != "additive"}
        for k, trait in enumerate(self.traits):
            alone, found[trait] = replace(records, traits=(trait,), y=records.y[[k]]), UNTESTABLE
            with suppress(EstimationError):
                large = self.fit if len(self.traits) == 1 else Fit.of(alone)
                small = Fit.of(replace(alone, classes=others))
                if large.df > small.df:
                    statistic = ratio(small.loglik, large.loglik)
                    if k in self.liabilities:
                        statistic = ratio(0, self.liabilities[k].heritability.statistic / 2)
                    found[trait] = JointTest(statistic, 1, None, mixture_p(statistic, 1))
        return found

    @cached_property
    def breeding_values(self) -> tuple[Floats, Floats, Floats]:
        """(traits, relatives): predictions, their errors, and their correlation with the truth."""
        table, k = self.fit.random.table(1), len(self.traits)
        value, error = table[["estimate", "std_error"]].to_numpy().T.reshape(2, k, -1)
        variances = self.fit.derived.value(self.fit.selectors["additive"]).diagonal()[:, None]
        prior = variances * self.fit.records.related.diagonal
        with np.errstate(all="ignore"):
            accuracy = np.where(prior == 0, 0, np.sqrt(np.maximum(1 - error**2 / prior, 0)))
        known = np.where(np.isnan(variances), np.nan, 1)
        return known * value, known * error, accuracy
