"""What an installation needs beyond the code."""

import re

from helpers import ROOT

import fitscape as fs
from fitscape.engine import compiling


def test_a_kernel_runs_with_nowhere_to_cache_it(monkeypatch, capsys):
    # Numba refuses a function with no file just as it refuses one whose folders are read-only.
    names = {}
    exec("def double(x): return 2 * x", names)
    monkeypatch.setattr(compiling._Announcer, "said", False)
    assert compiling.kernel("f")(names["double"])(1.5) == 3
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_the_citation_is_of_this_version():
    citation = (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert re.search(r"^version: (.*)$", citation, re.MULTILINE)[1] == fs.__version__
