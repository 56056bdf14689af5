import gc

import forks
import pytest
from hypothesis import settings

from hetero_crypto import backends

pytest.register_assert_rewrite("parties")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command line has it


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests stay to the end, so no collection need visit them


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
def new_interpreters():
    with forks.new_interpreters():
        yield
