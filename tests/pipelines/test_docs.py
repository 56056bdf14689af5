import re
import runpy
import shlex

from parties import ROOT, SHORT_KEY_FLAGS, cli, people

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


def test_the_commands_on_the_modelling_pages_run(folder):
    X, y = people(400)
    X[["a", "b"]].assign(y=y).iloc[:300].to_csv("guest.csv")
    X[["a", "b"]].assign(y=y).iloc[300:].to_csv("new.csv")
    X[["c", "d"]].to_csv("host.csv")
    pages = ["README.md", "docs/training.md", "docs/retraining.md", "docs/prediction.md"]
    pages += ["docs/report.md", "docs/tables.md", "docs/updates.md"]
    text = "".join((ROOT / page).read_text("utf-8") for page in pages).replace("\\\n", "")
    commands = dict.fromkeys(re.findall(r"^hetero-boost (.*)", text, re.MULTILINE))
    assert len(commands) >= 8
    for words in map(shlex.split, commands):
        quick = ["--rounds", 2, *SHORT_KEY_FLAGS] if words[0] == "train" else []
        assert cli(*words, *quick)["outcome"] == "success"
