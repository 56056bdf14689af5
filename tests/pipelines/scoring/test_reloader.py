"""The scoring service follows the model's directory, and outlasts damage to it."""

import os
import shutil

import pytest
from parties import params, people

from hetero_boost import DataError, Guest, Params
from hetero_pipelines import save
from hetero_pipelines.scoring.reloader import ModelReloader, ServingSettings
from hetero_pipelines.tables.settings import ReadSettings

X, y = people()


@pytest.fixture
def reloader(tmp_path):
    """It serves version 2, and switches only when the test says so. `backup` has another."""
    first = save(Guest().fit(X, y, params(rounds=1)), tmp_path / "model")
    shutil.copytree(tmp_path / "model", tmp_path / "backup")
    save(Guest().fit(X, y, Params(rounds=1), warm_start=first), tmp_path / "model")
    save(Guest().fit(X, y, Params(rounds=2), warm_start=first), tmp_path / "backup")
    settings = ServingSettings(
        tmp_path / "model", unmatched="empty", fallback=False, has_token=False
    )
    reloader = ModelReloader(settings, {}, ReadSettings())
    reloader.stop()
    return reloader


def test_a_lost_pointer_does_not_bring_back_the_first_version(reloader, tmp_path):
    os.remove(tmp_path / "model/current.json")
    with pytest.raises(DataError, match=r"current\.json is lost"):
        reloader._switch_to_current()
    assert reloader.version == 2


def test_another_version_under_the_same_number_is_loaded(reloader, tmp_path):
    served = reloader.app
    reloader._switch_to_current()
    assert reloader.app is served
    shutil.copytree(tmp_path / "backup", tmp_path / "model", dirs_exist_ok=True)
    reloader._switch_to_current()
    assert reloader.app is not served
