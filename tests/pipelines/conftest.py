import pytest
from parties import people, shuffled
from services import serve_table


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with guest.csv, and one.csv and two.csv that lack some of its rows."""
    X, y = people()
    X[["a", "b"]].assign(y=y.map({0: "no", 1: "yes"})).to_csv(tmp_path / "guest.csv")
    shuffled(X.iloc[10:][["c", "d"]]).to_csv(tmp_path / "one.csv")
    shuffled(X.iloc[:-10][["e", "f"]]).to_csv(tmp_path / "two.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts services. The working directory is the guest's, with guest.csv and certs/."""
    X, y = people()
    (tmp_path / "lender").mkdir()
    monkeypatch.chdir(tmp_path / "lender")
    X[["a", "b"]].assign(y=y).to_csv("guest.csv")
    services = []

    def serve(name="telco", columns="cd", start=True, **options):
        services.append(serve_table(tmp_path, name, X[list(columns)], **options))
        return services[-1].start() if start else services[-1]

    yield serve
    for service in services:
        for process in (service, *service.replicas):
            if process.process:
                process.stop()
