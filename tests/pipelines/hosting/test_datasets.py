"""A host reads its files and queries into snapshots."""

import os
import sqlite3
import uuid

import pandas as pd
import pytest
import sqlalchemy
from parties import params, people, shape

from hetero_boost import DataError, Guest
from hetero_crypto.blinding import Blinder
from hetero_pipelines import connect
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.tables.settings import Dataset

X, y = people()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/people.db"
    if "HETERO_BOOST_TEST_POSTGRES" not in os.environ:
        pytest.skip("HETERO_BOOST_TEST_POSTGRES names no database")
    return os.environ["HETERO_BOOST_TEST_POSTGRES"]


def test_a_query_a_parquet_file_and_a_csv_give_one_model(serve, database, monkeypatch):
    table, name = (
        X[["c", "d"]].assign(seen=pd.to_datetime(X.f * 1e8, unit="s").dt.date),
        f"t{uuid.uuid4().hex}",
    )
    engine = sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool)
    table.to_sql(name, engine, dtype={"seen": sqlalchemy.Date})
    monkeypatch.setenv("WAREHOUSE", database)
    telco = serve(start=False)
    table.to_csv(telco.folder / "people.csv")
    table.to_parquet(telco.folder / "people.parquet")
    telco.settings = telco.settings.replace('["people"]', '["people", "parquet", "query"]')
    telco.settings += (
        '[datasets.parquet]\npath = "people.parquet"\nid = "id"\n[datasets.query]\nid = "id"\n'
    )
    query = f"SELECT * FROM {name} WHERE id LIKE 'p%' AND id <> ':x'"
    telco.settings += f'url_env = "WAREHOUSE"\nquery = "{query}"\n'
    telco.start()
    expected = Guest().fit(X[["a"]].join(table), y, params())
    assert {entry["column"] for entry in expected.summary["importance"]} == {"a", "c", "d", "seen"}
    for dataset in ("people", "parquet", "query"):
        with connect({"telco": telco.url(dataset)}, certs="certs") as hosts:
            assert shape(Guest(hosts).fit(X[["a"]], y, params())) == shape(expected)


def test_a_query_keeps_long_ids_and_its_errors_stay_with_the_host(database, tmp_path):
    (tmp_path / "people.db").touch()

    def snapshot(query):
        return DatasetSource(
            Dataset(url=database, query=query, id="id"), tmp_path, b"key"
        ).snapshot()

    frame = snapshot("SELECT CAST(1234567890123456789 AS NUMERIC(19)) AS id, 1.250 AS x").frame
    assert (frame.index.tolist(), float(frame.x.iloc[0])) == (["1234567890123456789"], 1.25)
    with pytest.raises(DataError, match="salaries") as caught:
        snapshot("SELECT * FROM salaries")
    assert "salaries" not in caught.value.shared


def test_the_blinded_list_is_made_once_per_guest_and_snapshot(serve, monkeypatch):
    from hetero_boost.guest import matching

    telco, lists, texts = serve(), [], matching.sortable_tags
    monkeypatch.setattr(
        matching, "sortable_tags", lambda tags: lists.append(texts(tags)) or lists[-1]
    )
    with connect({"telco": telco.url()}, certs="certs") as hosts:
        for table in (X[["c", "d"]], X[["c", "d"]].iloc[::-1], X[["c"]]):
            table.to_csv(telco.folder / "people.csv")
            Guest(hosts).fit(X[["a"]][:50], y[:50], params(rounds=1))
    first, again, changed = (set(found) for found in lists if len(found) == 300)
    assert first == again and not first & changed


def test_each_guest_has_its_own_blinding(tmp_path):
    X.to_csv(tmp_path / "t.csv")
    blinded = DatasetSource(Dataset(path="t.csv", id="id"), tmp_path, b"key").snapshot().blinded
    tags = [Blinder.tags(blinded[guest]._blinder, [b"x"], b"d").tobytes() for guest in "aab"]
    assert tags[0] == tags[1] != tags[2]


@pytest.mark.parametrize(("refresh_seconds", "rows"), [(0, 1), (999, 2)])
def test_a_querys_result_is_reused_until_it_is_old(tmp_path, refresh_seconds, rows):
    warehouse = sqlite3.connect(tmp_path / "w.db", isolation_level=None)
    warehouse.execute("CREATE TABLE t AS SELECT 1 AS id, 5 AS x UNION SELECT 2, 6")
    url = f"sqlite:///{tmp_path}/w.db"
    dataset = Dataset(url=url, query="SELECT * FROM t", id="id", refresh_seconds=refresh_seconds)
    source = DatasetSource(dataset, tmp_path, b"key")
    source.snapshot()
    warehouse.execute("DELETE FROM t WHERE id = 2")
    warehouse.close()
    assert len(source.begin_snapshot().result().frame) == rows
