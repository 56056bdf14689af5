import forks
import pytest
from hypothesis import settings

from hetero_crypto import backends

pytest.register_assert_rewrite("parties")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))


@pytest.fixture(params=backends.available())
def backend(request, monkeypatch):
    monkeypatch.setenv(backends.SETTING, request.param)
    return request.param


@pytest.fixture(scope="session", autouse=True)
def forked_local_hosts():
    forks.fork_local_hosts()


@pytest.fixture
def new_interpreters(monkeypatch):
    """Start every process as a user would, and not as a fork."""
    monkeypatch.setattr(forks, "is_enabled", False)
