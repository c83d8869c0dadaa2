"""Writing the examples and their reports into a folder."""

from collections.abc import Iterator
from pathlib import Path

from fitscape.display.files import write
from fitscape.planning.examples import examples
from fitscape.tables.errors import OptionError
from fitscape.tables.reading import at_home


def demo(folder: Path) -> Iterator[tuple[Path, str]]:
    """Write each example's data and report, and yield each report with its question.

    No file is ever replaced: a report that is there may be of the user's own analysis.
    """
    folder, planned = at_home(folder), list(examples())
    tables = {
        folder / e.file: e.data.to_csv(index=False, lineterminator="\n").encode() for e in planned
    }
    tables |= {folder / e.life_file: e.life.as_toml().encode() for e in planned if e.life}
    guide = "Every table in this folder is simulated, and describes no real population.\n"
    for example in planned:
        guide += f"\n{example.question}\n  {example.command}\n  {example.truth}\n"
    index, reports = folder / "simulated_examples.txt", [folder / e.report for e in planned]

    taken = [p for p in tables if p.exists() and not (p.is_file() and p.read_bytes() == tables[p])]
    taken += [path for path in reports if path.exists() and not index.is_file()]
    if taken:
        raise OptionError(f"The demo would replace {str(taken[0])!r}. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptionError(f"Cannot make the folder {str(folder)!r} ({error.strerror}).") from None
    for path, content in (tables | {index: guide.encode()}).items():
        if not path.exists():
            write(path, content)
    for example, report in zip(planned, reports, strict=True):
        if report.exists():
            yield report, f"{example.question} (Kept as it was; delete it for a new one.)"
            continue
        inputs = (folder / name for name in example.inputs)
        example.analysis(*inputs, **example.keywords(folder)).report(report)
        yield report, example.question
