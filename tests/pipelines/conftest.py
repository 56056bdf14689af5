import pytest
from parties import people, shuffled


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with guest.csv, and one.csv and two.csv that lack some of its rows."""
    X, y = people()
    X[["a", "b"]].assign(y=y.map({0: "no", 1: "yes"})).to_csv(tmp_path / "guest.csv")
    shuffled(X.iloc[10:][["c", "d"]]).to_csv(tmp_path / "one.csv")
    shuffled(X.iloc[:-10][["e", "f"]]).to_csv(tmp_path / "two.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path
