"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex

import pytest
from helpers import ROOT

import fitscape as fs
from fitscape.cli.main import main

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    main(["demo", str(folder / "fitscape-demo")])
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    text, names = page.read_text(encoding="utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(code, page.name, "exec"), names)
    for command in re.findall(r"^fitscape (.* --.*)$", text, re.MULTILINE):
        main(shlex.split(command))
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    listed = " ".join(re.findall(r"(?<=members: \[)[^]]+|(?<=::: fitscape\.)\w+", text))
    assert set(re.findall(r"\w+", listed)) == set(fs.__all__) - {"__version__"}


def test_the_site_leads_to_every_page():
    site = (ROOT / "zensical.toml").read_text(encoding="utf-8")
    assert set(re.findall(r"[\w-]+\.md", site)) == {page.name for page in PAGES[1:]}
