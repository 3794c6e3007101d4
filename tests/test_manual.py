"""The manual's links lead somewhere, and it stays short."""

import re

import pytest

from benchmarks.published.files import PAGES, ROOT

MOST_WORDS = 26_000


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    links = [link.partition("#") for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text("utf-8"))]
    targets = [(page.parent / name if name else page, anchor) for name, _, anchor in links]
    assert [(file.name, at) for file, at in targets if not file.exists() or (at and at not in anchors_of(file))] == []


def test_it_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= MOST_WORDS
