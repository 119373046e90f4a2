"""The manual's Python runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
CODE = {
    name: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for name, page in PAGES.items()
}


@pytest.mark.parametrize("name", [name for name in PAGES if CODE[name]])
def test_the_code_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in CODE[name]:
        exec(compile(block, name, "exec"), names)


@pytest.mark.parametrize("name", PAGES)
def test_the_links_lead_to_files(name):
    text = re.sub(r"```.*?```|`.*?`", "", PAGES[name].read_text("utf-8"), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", text)
    assert [link for link in links if not (PAGES[name].parent / link).exists()] == []
