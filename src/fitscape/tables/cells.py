"""What one cell means: a number, yes or no, a label, or nothing."""

import datetime
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

from fitscape._arrays import Floats

# Fewer spellings count as missing among labels: a site can be called "None" and a treatment "-".
MISSING_LABELS = frozenset({"", "NA", "N/A", "n/a", "N/a", "#N/A", "NaN", "nan", "<NA>", "NULL"})
MISSING_LABELS |= {".", "?"}
_MISSING_NUMBERS = {word.casefold() for word in MISSING_LABELS} | {
    *("-", "--", "–", "—", "none", "missing", "unknown", "n.a.", "n.a", "#na")
}
_YES = ("yes", "y", "true", "t", "alive", "survived", "ja", "oui", "si", "sí", "wahr", "vrai")
_NO = ("no", "n", "false", "f", "dead", "died", "nein", "nej", "nee", "non", "falsch", "faux")
YES_NO = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)

_PLAIN = re.compile(r"[+-]?(?:\d+([.,])?\d*|([.,])\d+)(?:e[+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_SIMPLE = re.compile(r"[\w-]*", re.ASCII)
_OTHER = {".": ",", ",": "."}
# Soft hyphens, spaces of no width, direction marks and the byte-order marks of joined files.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_MEASURE = re.compile(r"[(<>≤≥~$€£]? ?[+−-]?\d[\d.,]*[)%-]?|[+-]?\d+[.,]\d+[^\W\d]+")
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]*([^\d.,]+)")
_NO_LABEL = re.compile(
    r"\n(?:(?P<error>#(?:[A-Z0/]+[!?]|##+)|Err:\d{3})"
    r"""|(?P<ditto>-? ?(?:""?|''|,,|[“”„〃″]) ?-?|(?i:ditto))"""
    # Excel rounds from twelve digits on, and a round 5E+11 is more likely a dose.
    r"|(?P<rounded>(?!\d(?:[.,]0+)?E\+1[12]\n)\d(?:[.,]\d{1,5})?E\+(?:1[1-9]|[2-9]\d)))\n"
)
_ERROR = "is a spreadsheet error. Mend the formula, or empty the cell if the value is missing"
_NO_LABEL_BECAUSE = {
    "error": _ERROR,
    "ditto": "is a ditto mark. Write the label out in every row",
    "rounded": (
        "is a long number that a spreadsheet has rounded, so that different tags now look alike. "
        "In the original, format the column as text and save it again"
    ),
}
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}.*|\d{1,2}[- ][a-z]{3}\b.*|\d{1,2}:\d\d.*")


@dataclass(frozen=True)
class DecimalMark:
    """A file's decimal mark, and whether the user stated it or it was inferred."""

    mark: str = "."
    stated: bool = False
    doubtful: bool = False
    """Nothing but the separator suggests it."""


class BadCell(Exception):
    """The cell at `position` is no number. The table adds the column and the row."""

    def __init__(self, position: int, trouble: str) -> None:
        super().__init__(position, trouble)
        self.position, self.trouble = position, trouble


def visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def tidied(text: str) -> str:
    return unicodedata.normalize("NFKC", visible(text)).replace("−", "-").strip().casefold()


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        text = tidied(cell)
        return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool) and not math.isnan(cell)


def is_word(cell: object) -> bool:
    """Whether the cell holds text that could name a column."""
    return isinstance(cell, str) and tidied(cell) not in _MISSING_NUMBERS and not is_number(cell)


def decimal_votes(cells: Iterable[object]) -> Counter[str]:
    """How many cells can only be read with a decimal point, and with a decimal comma."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if isinstance(cell, str):
            text = tidied(cell)
            plain, grouped = _PLAIN.fullmatch(text), _GROUPED.fullmatch(text)
            if plain and not grouped:
                votes[plain[1] or plain[2] or ""] += 1
            elif grouped and not plain:
                votes[grouped[2] or _OTHER.get(grouped[1], "")] += 1
    del votes[""]
    return votes


def to_numbers(cells: Sequence[object], decimal: DecimalMark) -> Floats:
    """Read the distinct cells of one column, with NaN for missing."""
    votes = decimal_votes(cells)
    if len(votes) == 1 and not decimal.stated:
        decimal = DecimalMark(next(iter(votes)))
    grouping = decimal.stated or any(_shows_grouping(cell) for cell in cells)
    values = np.array([_number(i, cell, decimal.mark, grouping) for i, cell in enumerate(cells)])
    words = {tidied(c).rstrip("."): i for i, c in enumerate(cells) if isinstance(c, str)}
    answers = words.keys() & YES_NO
    # Among measurements "T" is a trace, and beside "N" it is a treatment: neither means yes.
    mixed = answers & {"y", "n"} and answers & {"t", "f"}
    if answers and (mixed or not np.isin(values[~np.isnan(values)], (0, 1)).all()):
        position = min(words[answer] for answer in answers)
        raise BadCell(position, _trouble(cells[position]))
    return values


def thousands_in_doubt(values: Floats) -> BadCell | None:
    """Beside 950, a 1,234 is more likely to be 1234."""
    marked = values % 1 > 0
    if not marked.any() or values[marked].min() < 1:
        return None
    if np.nanmax(values) < 20 * values[marked].max() or (np.round(values * 1000, 6) % 1 > 0).any():
        return None
    value = values[marked][0]
    return BadCell(int(marked.argmax()), _either(f"{value * 1000:.0f}", f"{value:g}"))


def _either(large: str, small: str) -> str:
    return (
        f"could mean {large} or {small}. Say which mark is the decimal one, with "
        "read_table(..., decimal=) or --decimal, or save the file without thousands separators"
    )


def _shows_grouping(cell: object) -> bool:
    return (
        isinstance(cell, str)
        and bool(_GROUPED.fullmatch(tidied(cell)))
        and not _PLAIN.fullmatch(tidied(cell))
    )


def _number(position: int, cell: object, mark: str, grouping: bool) -> float:
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell)
    if not isinstance(cell, str):
        raise BadCell(position, _trouble(cell))
    text = tidied(cell)
    if text in _MISSING_NUMBERS:
        return math.nan
    if text.rstrip(".") in YES_NO:
        return YES_NO[text.rstrip(".")]
    plain, grouped = _PLAIN.fullmatch(text), _GROUPED.fullmatch(text)
    if plain and (not grouped or grouped[1] == mark):
        return float(text.replace(",", "."))
    if not grouped:
        raise BadCell(position, _trouble(cell))
    digits = text.replace(grouped[1], "").replace(",", ".")
    if plain and not grouping:
        raise BadCell(position, _either(digits, text.replace(",", ".")))
    return float(digits)


def _trouble(cell: object) -> str:
    text = tidied(str(cell))
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) or _DATE.match(text):
        return (
            "is a date or a time, not a number. Convert it to a number, such as the day of the "
            "year; if a spreadsheet made a date of a number, type the number again"
        )
    if text.startswith("#"):
        return _ERROR
    if re.fullmatch(r"\([\d.,]+\)|[\d.,]+-", text):
        return "is not a number. If it is negative, write it with a minus sign in front"
    if text[:1] in "<>≤≥~":
        return "is a limit, not a number. Enter the value to use, or empty the cell"
    if re.match(r"[+-]?[\d.,]+\s*[^\W\d_]|[+-]?[\d.,]+\s*[%°]", text):
        return "is a number with a unit or a remark. Keep only the number in the cell"
    return "is not a number. Correct it, or empty the cell if the value is missing"


def are_measurements(labels: Sequence[str], many: bool) -> bool:
    """Whether most are numbers, though perhaps with a bracket or a unit. Classes are few."""
    if 2 * sum(is_number(label.split()[0]) for label in labels) > len(labels):
        return True
    if not many or 2 * sum(label[0].isalpha() for label in labels) >= len(labels):
        return False
    units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, labels)}
    return (len(units) == 1 and None not in units) or (
        2 * sum(bool(_MEASURE.fullmatch(label)) for label in labels) > len(labels)
    )


def false_label(labels: Sequence[str]) -> BadCell | None:
    """The first that would pass for a class of its own, but is none."""
    if not (match := _NO_LABEL.search("\n".join(["", *labels, ""]))):
        return None
    return BadCell(labels.index(match[0].strip()), _NO_LABEL_BECAUSE[str(match.lastgroup)])


def spelling_keys(labels: Sequence[str]) -> list[str]:
    """Labels with the same key are more likely one label, spelt in two ways."""
    text = tidied("\n".join(labels)) + "\n"
    return text.replace(".\n", "\n").replace(".000\n", "\n").split("\n")[: len(labels)]


def to_labels(cells: Sequence[object]) -> list[str | None]:
    if set(map(type, cells)) <= {str, int}:
        texts = list(map(str, cells))
        if _SIMPLE.fullmatch("".join(texts)):
            return [None if text in MISSING_LABELS else text for text in texts]
    return [to_label(cell) for cell in cells]


def to_label(cell: object) -> str | None:
    """The cell as text, or None if it is missing."""
    if isinstance(cell, bool | np.bool_):
        return str(cell)
    if isinstance(cell, Integral) or (isinstance(cell, float | np.floating) and cell.is_integer()):
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    text = " ".join(unicodedata.normalize("NFC", visible(str(cell))).split())
    if text in MISSING_LABELS:
        return None
    if re.fullmatch(r"\d(\.\d+)?[eE]\+0\d", text) and float(text).is_integer():
        return str(int(float(text)))  # R writes the id 100000 as 1e+05
    # Three zeros could be thousands.
    return re.sub(r"^(-?\d+)[.,](?!000$)0+$", r"\1", text)
