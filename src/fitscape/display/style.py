"""The one look of every figure: sized for a journal, and safe for colour-blind readers."""

import io
import math
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

ONE_COLUMN, TWO_COLUMNS = 3.5, 7.0  # inches
INK, FAINT = "#222222", "#9aa0a6"
# Okabe and Ito's palette, without its yellow, which is lost on white paper.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MOST_PANELS = 24
MARKERS = ("o", "s", "^", "v", "P", "X")

_SETTINGS: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.2,
    "legend.frameon": False,
    "figure.labelsize": 8.5,
    "savefig.dpi": 300,
    # A "$" in a column's name is not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    # Text stays editable, as journals ask.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "fitscape",
}


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_SETTINGS)


class StyledFigure(Figure):
    """Keeps the style when it is saved later, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with styled():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=120)
        return buffer.getvalue()


def panels(
    count: int, *, across: int = 3, height: float = 2.3, share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    """`count` panels, each `height` inches tall, in as few rows as `across` allows."""
    rows = math.ceil(count / across)
    columns = math.ceil(count / rows)
    width = TWO_COLUMNS if columns > 1 else ONE_COLUMN + 0.7
    figure = StyledFigure(figsize=(width, rows * height + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=share_y).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def say_if_cut(figure: Figure, wanted: int) -> None:
    if wanted > MOST_PANELS:
        figure.suptitle(f"The first {MOST_PANELS} of {wanted:,} panels", x=0.01, ha="left", size=8)


def legend(figure: Figure, entries: list[tuple[str, Artist]], title: str | None = None) -> None:
    # Matplotlib would hide a label that starts with an underscore.
    labels = [" " * label.startswith("_") + shortened(label) for label, _ in entries]
    room = int(figure.get_figwidth() / (0.55 + 0.07 * max(map(len, labels))))
    figure.legend(
        [artist for _, artist in entries],
        labels,
        loc="outside upper center",
        ncols=max(1, min(room, len(labels))),
        title=title,
        handletextpad=0.4,
        columnspacing=1.4,
    )


def shortened(label: str, most: int = 44) -> str:
    label = "".join(letter if letter.isprintable() else " " for letter in label)
    return label if len(label) <= most else f"{label[: most // 2]}…{label[1 - most // 2 :]}"
