"""The manual's links lead somewhere, and its commands use flags that exist."""

import re
import subprocess

import pytest
from support import FXREDUCE, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHERS = [
    ROOT / name for name in ("CHANGELOG.md", "CONTRIBUTING.md", "NOTICES.md", "cases/README.md")
]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + OTHERS, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists() and (not anchor or anchor in anchors(file)), target


def test_each_page_is_listed_in_the_readme():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


def test_each_command_has_the_flags_that_the_manual_gives_it():
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    commands = re.findall(r"(?:^|\$ |`)fxreduce ([a-z]+)( -[^`#\n]*| \S+ -[^`#\n]*)", text, re.M)
    assert len(commands) > 15
    for name, rest in commands:
        known = subprocess.check_output([FXREDUCE, name, "--help"], text=True)
        for flag in re.findall(r" (--?[a-z][a-z-]*)", rest.partition(" -- ")[0]):
            assert re.search(rf"[ ,]{flag}\b", known), (name, flag)
