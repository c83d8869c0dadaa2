"""Analysing each group of a population, and saying which could not be."""

import re
from collections import defaultdict
from collections.abc import Mapping

from fitscape.selection.settings import Notes
from fitscape.tables.errors import EstimationError
from fitscape.tables.wording import quoted, shown

_MOST_REPEATS = 2


def gathered(notes: Mapping[str | None, Notes]) -> list[str]:
    """Each group's notes, without saying the same thing for every group. None is all groups."""
    topics: dict[str, dict[str | None, str]] = defaultdict(dict)
    for group, own in notes.items():
        for topic, note in own.items():
            topics[topic][group] = note
    sentences = []
    for said in topics.values():
        if len(said) == len(notes) and len(set(said.values())) == 1:
            sentences.append(next(iter(said.values())))
            continue
        named = [group for group in said if group is not None]
        if len(named) > _MOST_REPEATS:
            rest = quoted(named[1:], most=30)
            sentences.append(f"{_about(shown(named[0]), said[named[0]])} Likewise for {rest}.")
        else:
            sentences += [_about(shown(group), said[group]) for group in named]
        if None in said:
            sentences.append(_about("all groups together", said[None]))
    return sentences


def _about(who: str, note: str) -> str:
    return f"For {who}, {note[0].lower()}{note[1:]}"


def skipped_notes(skipped: Mapping[str, EstimationError], what: str = "Skipped") -> list[str]:
    """Every group by name. Those with one reason, but for its figures, share a note."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name, reason in skipped.items():
        alike[re.sub(r"\d[\d,.]*( rows?)?", "", str(reason))].append(name)
    notes = []
    for first, *rest in alike.values():
        likewise = f" Likewise {quoted(rest, most=200)}." * bool(rest)
        notes.append(f"{what} {shown(first)}. {skipped[first]}{likewise}")
    return notes


def none_left(skipped: Mapping[str, EstimationError]) -> EstimationError:
    name, reason = next(iter(skipped.items()))
    return EstimationError(
        f"Selection can be measured in none of the {len(skipped):,} groups. In {shown(name)}: "
        f"{reason} If the groups are individuals or families, give them as cluster and not as by."
    )
