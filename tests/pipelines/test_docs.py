import http.client
import json
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from parties import ROOT, SHORT_KEY, SHORT_KEY_FLAGS, cli, people
from services import launch

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run `make reference`"


def test_links_lead_somewhere():
    links = [
        (p, link) for p in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", p.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8").replace("\\\n", "")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture
def tables(folder):
    X, y = people(400)
    X.assign(y=y).to_csv("table.csv")
    X[["a", "b"]].assign(y=y).iloc[:300].to_csv("guest.csv")
    X[["a", "b"]].assign(y=y).iloc[300:].to_csv("new.csv")
    X[["c", "d"]].to_csv("host.csv")


@pytest.mark.parametrize(
    "pages",
    [
        "../README training retraining prediction updates serving",
        "trial report tables privacy",
    ],
)
def test_the_commands_run(tables, pages):
    """Each group of pages is one story. A command that several have is run once."""
    text = "".join(b for page in pages.split() for b in blocks(f"docs/{page}.md", "sh"))
    commands = dict.fromkeys(re.findall(r"^hetero-boost (.*)", text, re.MULTILINE))
    assert len(commands) >= 8
    for words in map(shlex.split, commands):
        if words[0] == "serve-scores":
            assert_the_pages_request_is_answered(words, text)
            continue
        quick = ["--rounds", 2, *SHORT_KEY_FLAGS] if words[0] in ("train", "audit") else []
        assert cli(*words, *quick)["outcome"] == "success"


def assert_the_pages_request_is_answered(words, text):
    service = launch(*words, "--port", 0)
    try:
        port = json.loads(service.stderr.readline())["port"]
        _, address, _, header, _, body = shlex.split(re.search(r"^curl .*", text, re.MULTILINE)[0])
        line = http.client.HTTPConnection("127.0.0.1", port)
        line.request("POST", address.partition("8080")[2], body, dict([header.split(": ")]))
        [found] = json.load(line.getresponse())["rows"]
    finally:
        service.terminate()
    assert found.keys() == json.loads(blocks("docs/serving.md", "json")[0])["rows"][0].keys()
    assert service.wait() == 0


def test_the_python_on_the_pages_runs(tables):
    script = [
        "import numpy as np, pandas as pd, hetero_boost",
        "from hetero_boost import Callback",
        "X = pd.read_csv('guest.csv', index_col='id')[:170]; y, X_new = X.pop('y'), X[:9]",
        # Few rounds and a short key, to be quick.
        "Plain = hetero_boost.Params",
        f"hetero_boost.Params = lambda rounds: Plain(rounds=2, **{SHORT_KEY})",
        "if __name__ == '__main__':",
    ]
    code = "".join(block for page in PAGES for block in blocks(page, "python"))
    assert code.count("import Guest") == 3
    Path("pages.py").write_text("\n".join([*script, textwrap.indent(code, "    ")]))
    done = subprocess.run([sys.executable, "pages.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
