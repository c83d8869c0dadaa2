"""The picture of a life history."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fitscape.display.style import COLOURS, FAINT, INK, StyledFigure, shortened
from fitscape.engine.lives.tree import ROOT

if TYPE_CHECKING:
    from fitscape.models.life.history import LifeHistory

_FILL = "#d5e9f5"


def graph(life: "LifeHistory") -> Figure:
    places = _places(life)
    names = {j: shortened(name, 22) for j, name in enumerate(life.names)}
    names[ROOT] = shortened(life.root, 22) if isinstance(life.root, str) else f"{life.root:g}"
    across, down = (1 + max(place[axis] for place in places.values()) for axis in (0, 1))
    widths = [len(names[j]) + len(names[p]) for j, p in enumerate(life.parents)]
    pitch = 0.034 * max(widths) + (0.95 if across < 5 else 0.75)
    # The right margin has room for the label beside a falling arrow.
    left, right = 0.2 + 0.034 * len(names[ROOT]), max(pitch / 2 - 0.25, 0.85 * (down > 1))
    figure = StyledFigure(figsize=(left + (across - 1) * pitch + right, 0.75 * down + 0.1))
    panel = figure.add_axes((0, 0, 1, 1))
    panel.set(xlim=(-left / pitch, across - 1 + right / pitch), ylim=(down - 0.3, -0.5))
    panel.set_axis_off()

    boxes = {}
    for j, (x, y) in places.items():
        stage = None if j == ROOT else life.stages[j]
        frame = {
            "boxstyle": "round,pad=0.4",
            "facecolor": _FILL if stage and stage.fitness else "white",
            "edgecolor": FAINT if stage is None else COLOURS[0] if stage.fitness else INK,
            "linestyle": "--" if stage and stage.subsample else "-",
            "linewidth": 0.8,
        }
        boxes[j] = panel.text(x, y, names[j], ha="center", va="center", bbox=frame)
    for j, parent in enumerate(life.parents):
        (x0, y0), (x1, y1) = places[parent], places[j]
        arrow = {
            "arrowstyle": "-|>",
            "color": INK,
            "linewidth": 0.8,
            "patchA": boxes[parent].get_bbox_patch(),
            "patchB": boxes[j].get_bbox_patch(),
            "connectionstyle": "angle,angleA=90,angleB=0" if x0 != x1 and y0 != y1 else "arc3",
        }
        panel.annotate("", (x1, y1), (x0, y0), arrowprops=arrow)
        label = life.stages[j].described.replace("truncated ", "truncated\n").replace(", ", ",\n")
        label = label.replace("negative ", "neg. ")
        if x0 == x1:
            panel.text(x1 + 0.05, y1 - 0.5, label, size=6.5, va="center", color="#555555")
        else:
            middle = (_middle(names[parent], names[j], pitch) if y0 == y1 else -0.6) + x1
            panel.text(
                middle, y1 - 0.06, label, size=6.5, ha="center", va="bottom", color="#555555"
            )
    key = Patch(facecolor=_FILL, edgecolor=COLOURS[0], linewidth=0.8)
    figure.legend([key], ["counts as fitness"], loc="lower left", fontsize=7.5)
    return figure


def _middle(left: str, right: str, pitch: float) -> float:
    """Of the arrow between two boxes, from the second."""
    return -0.5 + 0.016 * (len(left) - len(right)) / pitch


def _places(life: "LifeHistory") -> dict[int, tuple[int, int]]:
    """The longest line runs across, and the others hang beneath it."""
    parents, places = life.parents, {}
    children = {
        j: [k for k, p in enumerate(parents) if p == j] for j in (ROOT, *range(len(parents)))
    }
    length: dict[int, int] = {}
    for j in reversed(range(len(parents))):
        length[j] = 1 + max((length[k] for k in children[j]), default=0)

    def is_chain(j: int) -> bool:
        return len(children[j]) < 2 and all(map(is_chain, children[j]))

    def place(j: int, x: int, y: int) -> int:
        """Returns the lowest row used."""
        places[j] = (x, y)
        if not children[j]:
            return y
        # Of lines that are equally long, the one that keeps the family is the main one.
        main, *others = sorted(
            children[j],
            key=lambda k: (-length[k], j == ROOT or life.stages[k].family != life.stages[j].family),
        )
        if not others and y == 0 and (parent := parents[j]) != ROOT and j != ROOT:
            # The last of a repeated pattern hangs like those before it.
            hanging = [k for k in children[parent] if k != j]
            if [length[k] for k in hanging] == [length[main]] and is_chain(main):
                return hang(main, x, y + 1)
        lowest = place(main, x + 1, y)
        if len(others) == 1 and is_chain(others[0]) and y == 0:
            return max(lowest, hang(others[0], x, y + 1))
        for k in others:
            lowest = place(k, x + 1, lowest + 1)
        return lowest

    def hang(j: int, x: int, y: int) -> int:
        places[j] = (x, y)
        return hang(children[j][0], x, y + 1) if children[j] else y

    place(ROOT, 0, 0)
    return places
