"""The entries of `effects`: which terms act on which stages."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Mask
from fitscape.engine.lives.tree import ROOT
from fitscape.models.expressions import as_numbers
from fitscape.models.formula import RandomTerm, Side, parse_side
from fitscape.models.life.history import LifeHistory
from fitscape.models.syntax import Node, ticked
from fitscape.models.terms import Term
from fitscape.tables.errors import FormulaError, OptionError
from fitscape.tables.reading import load
from fitscape.tables.wording import quoted, shown

AGE = "stage_age"

Key = str | tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Entry:
    label: str
    stages: Mask
    text: str
    side: Side

    @staticmethod
    def of(life: LifeHistory, key: object, text: object) -> "Entry":
        stages = life.select(key)
        if not isinstance(text, str) or "~" in text.strip()[1:] or not text.strip("~ "):
            raise OptionError(
                f"The effects on {shown(label_of(key))} must be terms as text, with no response, "
                'such as "leaves + C(block)".'
            )
        text = " ".join(text.strip("~ ").split())
        return Entry(label_of(key), stages, text, parse_side(text))

    @property
    def ones(self) -> Floats:
        return self.stages.astype(np.float64)

    def by_age(self) -> dict[Term, list[Term]]:
        """The terms by their factors of age, each with what else it holds."""
        found: dict[Term, list[Term]] = {(): []}
        for term in self.side.terms:
            of_age = tuple(factor for factor in term if AGE in factor.columns())
            found.setdefault(of_age, []).append(tuple(f for f in term if f not in of_age))
        return found

    def loading(self, life: LifeHistory, of_age: Term) -> Floats:
        loading = self.ones
        chosen = [stage for stage, on in zip(life.stages, self.stages, strict=True) if on]
        if of_age and (ageless := [stage.name for stage in chosen if stage.age is None]):
            raise OptionError(f"{AGE} needs an age for {quoted(ageless)}. Set it in each stage.")
        for factor in of_age:
            if set(factor.columns()) != {AGE}:
                raise FormulaError(f"Write {factor.source} as an interaction, such as {AGE}:size.")
            ages = load(pd.DataFrame({AGE: [stage.age for stage in chosen]}), individuals=False)
            loading[self.stages] *= as_numbers(replace(ages, wary=False), factor).numbers
            if not np.isfinite(loading).all():
                raise FormulaError(f"{factor.source} is not a finite number at every stage's age.")
        return loading


def label_of(key: object) -> str:
    names = [str(name) for name in key] if isinstance(key, tuple | list) else [str(key)]
    return "+".join(names) if len(names) < 3 else f"{names[0]}..{names[-1]}"


def entries_of(life: LifeHistory, effects: object) -> list[Entry]:
    effects = _from_text(effects) if isinstance(effects, str) else effects or {}
    if not isinstance(effects, Mapping):
        raise OptionError('effects takes a dictionary, such as {"fitness": "leaves + C(block)"}.')
    entries = [Entry.of(life, key, text) for key, text in effects.items()]
    if len({entry.label for entry in entries}) < len(entries):
        labels = ["+".join(key) if isinstance(key, tuple) else key for key in effects]
        entries = [replace(e, label=label) for e, label in zip(entries, labels, strict=True)]
    return entries


def _from_text(text: str) -> dict[Key, str]:
    """From "fitness ~ x; alive, seeds ~ y", as a result prints it. Terms alone act on fitness."""
    found: dict[Key, list[str]] = {}
    for piece in filter(str.strip, re.findall(r"""(?:`[^`]*`|'[^']*'|"[^"]*"|[^;])+""", text)):
        stages, terms = piece.split("~", 1) if re.match(r"[^~(]*~", piece) else ("", piece)
        found.setdefault(stages.strip() or "fitness", []).append(terms)
    return {key: " + ".join(terms) for key, terms in found.items()}


def with_parents(life: LifeHistory, entries: list[Entry], parents: Iterable[str]) -> list[Entry]:
    """Add a random effect on fitness for each parent that has none yet."""
    terms = [term for entry in entries for term in entry.side.random]
    added = [f"(1 | {_grouping(p)})" for p in parents if not any(is_parent(t, p) for t in terms)]
    if not added:
        return entries
    given = [entry.text for entry in entries if entry.label == "fitness"]
    others = [entry for entry in entries if entry.label != "fitness"]
    return [*others, Entry.of(life, "fitness", " + ".join(given + added))]


def is_parent(term: RandomTerm, parent: str) -> bool:
    return term.name == parent and term.effects.intercept and not term.effects.terms


def _grouping(parent: str) -> str:
    return ":".join(ticked(part.strip("` ")) for part in parent.split(":"))


def intercepts(
    life: LifeHistory, entries: list[Entry], shared: Iterable[Key], conditional: bool = False
) -> dict[str, Floats]:
    """The loading of each, by label."""
    own, found = np.ones(len(life.stages), bool), {}
    for key in shared:
        stages = life.select(key)
        if (stages & ~own).any() or stages.sum() < 2:
            raise OptionError(
                "shared_intercepts takes a list of keys, each for two or more stages and none "
                'overlapping, such as [("alive_1", "alive_2")].'
            )
        found[label_of(key)], own = stages.astype(np.float64), own & ~stages
    for entry in entries:
        own &= entry.side.intercept | ~entry.stages
    for j, (stage, parent) in enumerate(zip(life.stages, life.parents, strict=True)):
        needed = [j] if conditional or parent == ROOT else [j, parent]
        if stage.is_estimated and not own[needed].all():
            raise OptionError(
                f"To estimate the {stage.spread} of {shown(stage.name)}, "
                f"{quoted(life.names[k] for k in needed)} must each keep an intercept of its own. "
                f"Give the {stage.spread} a value, or keep those intercepts."
            )
    return found | {name: np.eye(len(own))[j] for j, name in enumerate(life.names) if own[j]}


def offsets_of(entries: list[Entry]) -> list[tuple[Floats, Node]]:
    return [(entry.ones, node) for entry in entries for node in entry.side.offsets]
