"""The `fitscape` command."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from fitscape._version import __version__
from fitscape.cli import experiments, groups, inheritance, lives, models, norms, power, selection
from fitscape.tables.errors import FitscapeError

app = App(
    name="fitscape",
    help="Measure natural selection, from a spreadsheet of individuals to a publishable report.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), consume_multiple=True),
    result_action="return_value",
)
app.command(selection.gradients, sort_key=1)
app.command(selection.surface, sort_key=2)
app.command(groups.heterogeneity, sort_key=3)
app.command(selection.episodes, sort_key=4)
app.command(selection.back_project, sort_key=5)
app.command(lives.aster, sort_key=6)
app.command(norms.reaction_norms, sort_key=7)
app.command(inheritance.animal_model, sort_key=7.1)
app.command(inheritance.forecast, sort_key=7.2)
app.command(experiments.response, sort_key=7.5)
app.command(experiments.response_model, sort_key=7.6)
app.command(models.mixed, sort_key=8)
app.command(models.compare, sort_key=9)
app.command(power.power, sort_key=10)


@app.command(sort_key=99)
def demo(folder: Path = Path("fitscape-demo"), /) -> None:
    """Write simulated example data, and their reports, into a folder.

    Parameters
    ----------
    folder
        Where to write them.
    """
    from fitscape.planning.demo import demo

    for report, question in demo(folder):
        print(f"{report}: {question}", flush=True)
    print(f"The data are simulated. The commands are in {folder / 'simulated_examples.txt'}.")


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (FitscapeError, CycloptsError) as error:
        from fitscape.display.text import printable

        print(f"fitscape: {printable(str(error))}", file=sys.stderr)
        raise SystemExit(2) from None
    except MemoryError:
        print("fitscape: The memory ran out. Use fewer rows, terms or --n-jobs.", file=sys.stderr)
        raise SystemExit(2) from None
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def start() -> None:
    """Run as a process. Collecting garbage among new imports, and at exit, is a fifth of a run."""
    gc.set_threshold(200_000)
    main()
    gc.freeze()
