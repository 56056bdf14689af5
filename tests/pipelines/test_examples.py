"""The scripts and the notebook in pipelines/examples."""

import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from parties import ROOT


@pytest.mark.parametrize(
    "script", sorted((ROOT / "pipelines/examples").glob("*.py")), ids=lambda p: p.stem
)
def test_each_example_runs(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    if script.stem == "drift":
        frozen, updated = (float(line.split()[2]) for line in done.stdout.splitlines()[-2:])
        assert updated > frozen + 0.1
    assert done.stdout and not list(Path(tmp_path).glob("[!.]*"))


def test_the_notebook_runs_and_shows_a_bar_a_summary_and_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    notebook = nbformat.read(ROOT / "pipelines/examples/walkthrough.ipynb", as_version=4)
    client = nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    client.km = client.create_kernel_manager()
    client.km.transport = "ipc"
    client.km.ip = str(tmp_path / "k")  # Unix sockets, whose paths must be short
    client.execute(cleanup_kc=True)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    pages = [data["text/html"] for data in shown if "text/html" in data]
    [bar] = [page for page in pages if "<progress" in page]
    assert 'value="5" max="5"' in bar
    assert sum("<table" in page for page in pages) == 5
    [summary] = [data["text/plain"] for data in shown if "top columns" in str(data)]
    assert "lab.0" in summary and "lab.2" not in summary
