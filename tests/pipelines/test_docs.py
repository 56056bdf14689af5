"""The manual's commands and Python run and print what it shows, and all that it names exists.

tests/pipelines/hosting/test_service.py runs two-companies.md, which needs a host service.
"""

import http.client
import importlib
import json
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import forks
import pytest
from manual import anchors, blocks, lines_not_printed, page_named, prose
from parties import ROOT, SHORT_KEY, SHORT_KEY_FLAGS, cli
from services import launch

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run `make reference`"


def test_links_lead_to_files_and_headings():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    assert len(links) > 100
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_source_file_and_folder_that_the_manual_names_exists():
    """A path starts at the repository's root, or at one of the folders that the map explains."""
    starts = [ROOT, ROOT / "hetero_boost", ROOT / "hetero_boost/protocols"]
    starts.append(ROOT / "pipelines/hetero_pipelines")
    paths = set()
    for page in PAGES:
        paths.update(re.findall(r"`([\w./]+\.(?:py|h|cpp|proto|md))`", prose(page)))
    paths.update(re.findall(r"`([a-z_/]+/)`", prose(page_named("architecture"))))
    assert len(paths) > 50
    missing = [path for path in paths if not any((start / path).exists() for start in starts)]
    assert missing == []


@pytest.mark.parametrize("package", ["hetero_boost", "hetero_pipelines", "hetero_transfer"])
def test_the_python_page_has_every_public_name(package):
    named = re.findall(r"`(\w+)[`(]", prose(page_named("python")))
    assert set(importlib.import_module(package).__all__) - set(named) == set()


@pytest.fixture
def example_data(folder):
    runpy.run_path(str(ROOT / "docs/example_data.py"), run_name="__main__")
    job_file = next(text for language, text in blocks(page_named("jobs")) if language == "toml")
    Path("job.toml").write_text(job_file)


@pytest.mark.parametrize(
    "story",
    [
        "README training prediction reasons backtests drift serving retraining updates",
        "trial tables report privacy jobs protocols sealed many-rows offsets screening tuning "
        "control",
    ],
)
def test_the_commands_print_what_the_pages_show(example_data, story):
    """A story's pages follow on from each other. A command that several of them have runs once."""
    outputs = {}
    compared = 0
    for page in map(page_named, story.split()):
        printed = ""
        for language, text in blocks(page):
            if language == "sh":
                commands = re.findall(r"^hetero-boost (.*)", text, re.MULTILINE)
                for command in commands:
                    if command not in outputs:
                        outputs[command] = run(command)
                printed = "".join(outputs[command] for command in commands)
            elif language == "text":
                assert lines_not_printed(text, printed) == [], f"{page.name}:\n{printed}"
                compared += 1
    assert compared >= 8


def test_another_systems_name_is_refused_as_the_page_shows(example_data):
    [(_, shown)] = blocks(page_named("migrating"))
    result = cli("train", "--config", "job.toml", "--max-depth", 4, code=2)
    assert shown in result["log"]


def run(command):
    """Run one of the manual's commands, with a short key to be quick. Return what it printed."""
    words = shlex.split(command, comments=True)
    if words[0] == "serve-scores":
        assert_the_pages_request_is_answered(words)
        return ""
    if words[0] in ("screen", "train", "audit"):
        words += SHORT_KEY_FLAGS
    result = cli(*words)
    assert result["outcome"] == "success"
    return result["log"]


def assert_the_pages_request_is_answered(words):
    page = blocks(page_named("serving"))
    [curl] = [text for _, text in page if text.startswith("curl")]
    [reply] = [text for language, text in page if language == "json"]
    _, address, _, header, _, body = shlex.split(curl)
    with forks.new_interpreters():
        service = launch(*words, "--port", 0)
    try:
        port = json.loads(service.stderr.readline())["port"]
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", address.partition("8080")[2], body, dict([header.split(": ")]))
        found = json.load(connection.getresponse(), parse_float=rounded)
    finally:
        service.terminate()
    assert found == json.loads(reply, parse_float=rounded)
    assert service.wait() == 0


def rounded(text):
    return round(float(text), 6)


def test_the_python_on_the_pages_prints_what_they_show(example_data):
    """The Python page comes first, because it reads the tables that the others use."""
    first = page_named("python")
    pages = [first, *(page for page in PAGES if page != first)]
    code = [text for page in pages for language, text in blocks(page) if language == "python"]
    assert len(code) >= 8
    script = [
        "import hetero_boost",
        # Few rounds and a short key, to be quick.
        "Plain = hetero_boost.Params",
        f"hetero_boost.Params = lambda rounds: Plain(rounds=2, **{SHORT_KEY})",
        "if __name__ == '__main__':",
        textwrap.indent("".join(code), "    "),
    ]
    Path("pages.py").write_text("\n".join(script))
    done = subprocess.run([sys.executable, "pages.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shown = "".join(text for language, text in blocks(first) if language == "text")
    assert shown
    assert lines_not_printed(shown, done.stdout) == [], done.stdout
