"""The README and the pages under docs/ link to what exists, and name what the code has."""

import os
import re
from pathlib import Path

from support.nodes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCE_FOLDERS = ["dataplane", "actors", "remoting", "mgmt", "bench", "tests", "docs/examples"]
PROMISED = ROOT / "tests/contract/promised"
FLAG = r"(?<![\w-])--[a-z][\w-]*"
FENCED = re.compile(r"^ *```.*?^ *```", re.M | re.S)


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))


def source_words():
    files = [Path(parent, name) for folder in SOURCE_FOLDERS
             for parent, _, names in os.walk(ROOT / folder)
             for name in names if name.endswith((".c", ".h", ".py", ".build"))]
    return set(re.findall(r"\w+", "\n".join(file.read_text() for file in files)))


def mentions(pattern, pages=PAGES):
    found = [(page.name, match) for page in pages
             for match in re.findall(pattern, page.read_text(), re.M)]
    assert found
    return found


def test_every_link_leads_somewhere():
    dead = []
    for page in PAGES:
        for path, anchor in links_of(page):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors_of(target):
                dead.append((page.name, path, anchor))
    assert not dead


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path, _ in links_of(PAGES[0])}
    assert not set(PAGES[1:]) - listed


def test_every_path_and_header_exists():
    paths = mentions(r"`((?:dataplane|actors|remoting|mgmt|bench|tests|docs|\.ci)/[\w./-]*)[` ]")
    assert not [(page, path) for page, path in paths if not (ROOT / path).exists()]
    assert not [(page, header) for page, header in mentions(r"[`<](brant/\w+\.h)")
                if not any(ROOT.glob(f"*/include/{header}"))]


def test_every_name_is_in_the_code():
    words = source_words()
    # A name that ends in _ stands for a family, and a metric's is put together at run time.
    names = mentions(r"\b(?:brant|BRANT)_[A-Za-z]\w*[A-Za-z0-9]\b(?<!_total)")
    assert not [(page, name) for page, name in names if name not in words]


def test_every_key_exists():
    listed = set(re.findall(r"[\w.]+", (PROMISED / "operation.txt").read_text()))
    sections = "|".join({key.split(".")[0] for key in listed if re.fullmatch(r"[a-z]+\.\w+", key)})
    keys = mentions(rf"(?:`|--set '?)((?:{sections})\.(?![ch]`)[a-z_]+)[`= ]")
    assert not [(page, key) for page, key in keys if key not in listed]


def test_every_flag_of_a_command_line_exists():
    listed = set(re.findall(FLAG, (PROMISED / "operation.txt").read_text()))
    lines = mentions(r"\bbrant(?:d|ctl) ((?:\\\n|[^`|&#\n])*)")
    assert not [(page, flag) for page, line in lines for flag in re.findall(FLAG, line)
                if flag not in listed]


def test_a_recipe_waits_for_the_daemon_that_it_starts():
    sources = [*PAGES, *sorted((ROOT / "docs/examples").glob("*.c"))]
    next_lines = mentions(r" &(?: +#.*)?\n.*?(brantctl .*|curl .*)", sources)
    assert not [(page, line) for page, line in next_lines if " ready" not in line]
