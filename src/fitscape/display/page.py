"""A result as HTML: the report, and the view in a notebook."""

import base64
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from fitscape._version import __version__
from fitscape.display.account import Account
from fitscape.display.files import figure_bytes
from fitscape.display.references import cited_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("fitscape.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["minus"] = _minus
    # In a narrow column, "to" and "±" go down with the figure that follows them.
    templates.filters["bound"] = lambda cell: re.sub(r"(?<=\bto|.[±<>]) ", "\u00a0", cell)
    return templates


def _minus(figures: str) -> str:
    return "–" if figures == "-" else re.sub(r"(?<![^ (])-(?=\d|infinity)", "−", figures)


def page(account: Account, notes: Sequence[str], figures: Sequence[tuple["Figure", str]]) -> str:
    images = [
        {
            "data": base64.b64encode(figure_bytes(figure, ".svg")).decode(),
            "width": round(figure.get_figwidth() * 118),
            "caption": caption,
        }
        for figure, caption in figures
    ]
    return (
        _templates()
        .get_template("report.html")
        .render(
            account=account,
            notes=notes,
            images=images,
            references=cited_in(account.methods),
            version=__version__,
        )
    )


def notebook_view(account: Account, notes: Sequence[str]) -> str:
    return _templates().get_template("notebook.html").render(account=account, notes=notes)
