import pytest
from parties import people
from services import serve_table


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
        if service.process:
            service.stop()
