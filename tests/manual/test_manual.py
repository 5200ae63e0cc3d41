"""The README, docs/, the manual pages and host.conf say what the code does."""

import graphlib
import re
import subprocess

import pytest

from harness import PUNKTD, ROOT

SRC = ROOT / "src"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read(name):
    return (ROOT / name).read_text()


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def rows(text):
    """The cells of each row of each table, the headings among them."""
    return [[cell.strip() for cell in line.split("|")[1:-1]]
            for line in text.splitlines() if line.startswith("| ")]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def section(page, title):
    return read(page).split(f"\n## {title}\n")[1].split("\n## ")[0]


def sources(folder=SRC):
    return [path for path in folder.rglob("*")
            if path.suffix in (".c", ".h", ".cu", ".cuh", ".js")]


def punktd(*arguments):
    return subprocess.run([PUNKTD, *arguments], capture_output=True, text=True, check=True).stdout


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", prose(page))}


def links(page):
    """Each relative link's file and anchor."""
    found = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert not [f"{target.name}#{anchor}" for target, anchor in links(page)
                if not target.exists() or anchor and anchor not in anchors(target)]


def test_the_readme_leads_to_every_page():
    assert not set(PAGES[1:]) - {target for target, _ in links(PAGES[0])}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_files_that_are_named_exist(page):
    names = [name for name in quoted(prose(page))
             if re.fullmatch(r"\w[\w/]*/\w+\.(c|h|cu|cuh|js|py)", name)]
    assert not [name for name in names if not (ROOT / name).exists() and not (SRC / name).exists()]


def test_the_tests_that_are_named_exist():
    table = section("docs/testing.md", "Known ways for a streaming host to go wrong")
    names = [name for row in rows(table) for name in quoted(row[1]) if "test_" not in name]
    code = "".join(path.read_text() for path in ROOT.glob("tests/*/test_*.*"))
    assert names and not [name for name in names if name not in code]


def test_the_source_has_each_message_that_troubleshooting_quotes():
    code = re.sub(r"(?m)^\s*//.*", "", "\n".join(path.read_text() for path in sources()))
    code = re.sub(r'"\s*\n\s*"', "", code)  # a string that goes on in the next line
    parts = [part.strip() for row in rows(read("docs/troubleshooting.md"))
             for message in quoted(row[0]) for part in message.split("...")]
    assert parts and not [part for part in parts if part not in code]


def includes():
    """{a source file: those that it includes}, relative to src/."""
    return {path.relative_to(SRC): [SRC.joinpath(name).relative_to(SRC) for name in re.findall(
        r'#include "([^/"]+/[^"]+)"', path.read_text()) if (SRC / name).exists()]
            for path in sources(SRC) if path.parent != SRC}


def test_includes_point_down_the_table_of_folders():
    def folder(path):
        return next(str(parent) for parent in path.parents if str(parent) in level)

    table = rows(section("docs/architecture.md", "Folders"))[1:]
    level = {name.rstrip("/"): number for number, row in enumerate(table)
             for name in quoted(row[1])}
    assert set(level) >= {str(path.relative_to(SRC)) for path in [*SRC.iterdir(), *SRC.glob(
        "daemon/*")] if path.is_dir()}
    assert not [f"{path} includes {other}" for path, others in includes().items()
                for other in others
                if folder(other) != folder(path) and level[folder(other)] <= level[folder(path)]]


def test_no_files_include_each_other_in_a_circle():
    graph = {}
    for path, others in includes().items():
        graph.setdefault(path.with_suffix(""), set()).update(
            {other.with_suffix("") for other in others} - {path.with_suffix("")})
    graphlib.TopologicalSorter(graph).prepare()


def keys_of_config(text):
    """{(section, key): value}"""
    return {(name, key): value for name, body in re.findall(r"(?ms)^\[(\w+)\](.*?)(?=^\[|\Z)", text)
            for key, value in re.findall(r"(?m)^(\w+) = ?(.*)", body)}


def keys_of_page():
    """{(section, key): (default, the rest that is said of it)}"""
    parts = re.findall(r"(?ms)^### `\[(\w+)\]`(.*?)(?=^#)", read("docs/configuration.md"))
    return {(name, key): (default.strip("`"), meaning) for name, body in parts
            for keys, default, meaning in rows(body)[1:] for key in quoted(keys)}


def keys_of_man_page():
    parts = re.findall(r"(?ms)^\.Ss \[(\w+)\](.*?)^\.El", read("docs/man/punktd.conf.5"))
    return {(name, key): ("" if first == "Ar" else first, rest) for name, body in parts
            for key, first, rest in re.findall(r"(?m)^\.It Cm (\w+) No = (\S+)(.*)", body)}


@pytest.mark.parametrize("listing", [keys_of_page, keys_of_man_page])
def test_every_key_is_listed_with_its_default_and_its_words(listing):
    listed = listing()
    defaults = keys_of_config(punktd("check", "--config", "/dev/null"))
    assert {key: default for key, (default, _) in listed.items()} == defaults
    choices = re.findall(r'{"(\w+)", "(\w+)", "\w+", &keyword_value,\s+"([^"]+)"',
                         read("src/config/keys.c"))
    assert choices
    for name, key, words in choices:
        assert set(words.split()) <= set(re.findall(r"\w+", " ".join(listed[name, key])))


def test_the_shipped_config_lists_every_key():
    defaults = keys_of_config(punktd("check", "--config", "/dev/null"))
    assert keys_of_config(read("host.conf")).keys() == defaults.keys()


def test_every_command_and_option_is_listed():
    usage, page, man = punktd("--help"), read("docs/commands.md"), read("docs/man/punktd.1")
    commands = set(re.findall(r"(?m)^  ([a-z]+) ", usage))
    options = set(re.findall(r"--([a-z-]+)", usage))
    assert commands and set(re.findall(r"(?m)^\| `punktd (\w+)", page)) == commands
    assert set(re.findall(r"(?m)^\.It Cm (\w+)", man)) == commands
    assert set(re.findall(r"--([a-z][a-z-]+)", page)) == options
    assert set(re.findall(r"Fl -([a-z-]+)", man)) == options


def test_every_status_field_is_listed(start_daemon):
    listed = {name.split(".")[0] for row in rows(section("docs/commands.md", "Status"))
              for name in quoted(row[0])}
    assert not start_daemon().status().keys() - listed
