"""Queries on SQLite, against the same rows as files. A driver that is told to fail stands in for a server."""

import json
import sqlite3
import sys
import traceback
import uuid
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy
from planted import SHOP_COLUMNS, shop_orders

import recbole_vq
from recbole_vq import DataError, SettingsError, prepare
from recbole_vq.cli import main
from recbole_vq.corpus.readers import sql
from recbole_vq.serving import limits

URL = "sqlite:///shop.db"
ORDERS = "SELECT * FROM orders"
FLAGS = [f"--{option}={name}" for option, name in SHOP_COLUMNS.items()]
SECRET = "hunter2secret"


@pytest.fixture(autouse=True)
def shop(monkeypatch):
    """shop.db, and its two tables as orders.csv and products.csv. The orders take several batches."""
    monkeypatch.setattr(sql, "ROWS_PER_FETCH", 100)
    orders = shop_orders(users=30, items=20).astype({"customer": object})
    orders.iloc[5, 0] = None
    products = pd.DataFrame({"sku": [f"p{item}" for item in range(21)]})
    products = products.assign(title="Thé, " + products["sku"], price=[None, *(1.5 * item for item in range(20))])
    with closing(sqlite3.connect("shop.db")) as database:
        for name, table in (("orders", orders), ("products", products)):
            table.to_sql(name, database, index=False)
            table.to_csv(f"{name}.csv", index=False)
    return orders


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def fit(events, output, **options):
    return recbole_vq.fit(events, output=output, model="BuyAgain", quiet=True, **SHOP_COLUMNS, **options)


@pytest.mark.parametrize(
    ("events", "sources"),
    [
        (URL, {"sql": ORDERS, "items_sql": "SELECT * FROM products"}),
        (URL, {"sql": f"-- All; of it\n{ORDERS} WHERE product LIKE 'p%' AND ':a;' != '';", "items": "products.csv"}),
        ("orders.csv", {"items": sqlalchemy.make_url(URL), "items_sql": "SELECT * FROM products"}),
        ("sqlite:///file:shop.db?uri=true", {"sql": f"WITH o AS ({ORDERS}) SELECT * FROM o", "items": "products.csv"}),
    ],
)
def test_queries_give_the_data_set_of_the_same_rows_as_files(events, sources):
    options = {**SHOP_COLUMNS, "attributes": "price", "items_id": "sku", "decimal": "."}
    expected = prepare("orders.csv", items="products.csv", output="files/shop", **options)
    assert prepare(events, output="queries/shop", **sources, **options) == expected
    assert expected.read > 300 and expected.dropped == {"no customer": 1}
    assert files_in("queries") == files_in("files")


def test_each_cell_keeps_its_own_type_and_a_bad_one_names_its_row():
    key = uuid.UUID(int=2**127 + 5)
    users = ["'007'", "7", "8.0", "9007199254740993", "NULL"]
    rows = " UNION ALL ".join(f"SELECT {user} AS u, x'{key.hex}' AS i, '2024-01-02 03:04:05' AS t" for user in users)
    prepare(URL, sql=rows, user="u", item="i", time="t", output="d")
    written = [line.split("\t") for line in Path("d/d.inter").read_text().splitlines()[1:]]
    assert written == [[user, str(key), "1704164645"] for user in ("007", "7", "8", "9007199254740993")]
    spoilt = 'SELECT customer, product, iif(rowid = 250, \'soon\', "when") AS "when" FROM orders'
    with pytest.raises(DataError, match=r"--sql on sqlite:///shop.db, row 250: .*soon"):
        prepare(URL, sql=spoilt, output="d", **SHOP_COLUMNS)


def test_fit_and_update_equal_those_from_files_and_store_no_password(shop, capsys):
    cut = shop["when"].median()
    shop[shop["when"] < cut].to_csv("early.csv", index=False)
    from_files = fit("early.csv", "files", items="products.csv")
    from_files.update("orders.csv")

    url = f"sqlite:///file:shop.db?uri=true&password={SECRET}"
    early = f"--sql={ORDERS} WHERE \"when\" < {cut} AND '{SECRET}' != ''"
    items = "--items_sql=SELECT * FROM products"
    assert main(["fit", url, early, items, *FLAGS, "--model=BuyAgain", "--output=queries"]) == 0
    assert main(["update", "queries/model", url, f"--sql={ORDERS}"]) == 0
    model = recbole_vq.load("queries/model")
    pd.testing.assert_frame_equal(next(model.recommend_all()), next(from_files.recommend_all()))
    assert model.info()["events"] == len(shop) - 1
    results = [json.loads(Path(run, "result.json").read_text()) for run in ("files", "queries")]
    assert results[0]["test"] == results[1]["test"]

    assert model.update(url, sql=f"{ORDERS} WHERE 0")["events"] == 0
    assert model.update(url, items_sql="SELECT 'new' AS sku, 'Mug' AS title")["items"] == 1
    assert SECRET not in "".join(capsys.readouterr())
    assert not any(SECRET.encode() in content for content in files_in("queries").values())


def test_update_stops_fetching_at_its_limit(monkeypatch):
    model = fit("orders.csv", "run")
    monkeypatch.setattr(limits, "MAX_UPDATE_ROWS", 250)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    with pytest.raises(DataError, match="at most 250 rows"):
        model.update(URL, sql=endless + 'SELECT i AS customer, i AS product, 1700000000 AS "when" FROM n')


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("DROP TABLE orders", "only reads"),
        ("SELECT 1; DELETE FROM orders; COMMIT", "only reads"),
        ("WITH n AS (SELECT 1) DELETE FROM orders RETURNING *", "readonly"),
        ("SELECT * FROM order_lines", "no such table: order_lines.*Correct --sql"),
        ("SELECT customer FROM orders", "no column 'product'"),
        (f"{ORDERS} WHERE 0", "no rows are left"),
    ],
)
def test_a_wrong_query_changes_nothing_and_leaves_no_lock(query, words):
    before = files_in(".")
    with pytest.raises((DataError, SettingsError), match=words) as kept_alive:
        prepare(URL, sql=query, output="d", **SHOP_COLUMNS)
    assert kept_alive.traceback and files_in(".") == before
    with closing(sqlite3.connect("shop.db", timeout=0)) as database:
        database.execute("BEGIN EXCLUSIVE")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("sqlite:///shpo.db", "there is no file .*shpo.db"),
        ("sqlite://shop.db", "Write sqlite:///shop.db"),
        ("sqlite:///file:shpo.db?uri=true&mode=rwc", "unable to open"),
        ("sqlite:///orders.csv", "not a database"),
        ("shop.db", "give a URL such as sqlite:///shop.db"),
    ],
)
def test_a_mistyped_path_makes_no_file(url, words):
    before = files_in(".")
    with pytest.raises((DataError, SettingsError), match=words):
        prepare(url, sql=ORDERS, output="d", **SHOP_COLUMNS)
    assert files_in(".") == before


@pytest.fixture
def indiscreet_driver(monkeypatch):
    def connect(dialect, *arguments, **options):
        raise ValueError(f"refused {arguments} {options}")

    monkeypatch.setattr(sqlalchemy.engine.default.DefaultDialect, "connect", connect)


@pytest.mark.usefixtures("indiscreet_driver")
@pytest.mark.parametrize(
    ("url", "words"),
    [
        (f"postgresql+psycopg://me:{SECRET}@db/shop", r"psycopg://db/shop: cannot connect \(refused .*'me'"),
        (f"postgresql+psycopg://me:a%40%5C{SECRET}@db/shop?user=me@shop", "cannot connect"),
        (f"postgresql+psycopg://db/shop?password={SECRET}&sslpassword=2{SECRET}", "cannot connect"),
        (f"postgresql+psycopg:///?conninfo=host%3Ddb+password%3D{SECRET}", "cannot connect"),
        (f"postgresql+psycopg://me:a@{SECRET}@db/shop", "%40"),
        (f"postgresql+psycopg://me:a@b/{SECRET}@db/shop", "%40"),
        (f"postgresql+psycopg://me:a@{SECRET}?b@db/shop", "%40"),
        (f"postgresql+psycopg://me:{SECRET}/shop", "cannot be read"),
        (f"postgersql://me:{SECRET}@db/shop", "knows no database 'postgersql'"),
        (f"host=db password={SECRET}", "give a URL"),
    ],
)
def test_no_error_shows_a_password(url, words):
    with pytest.raises((DataError, SettingsError), match=words) as caught:
        prepare(url, sql=ORDERS, output="d", **SHOP_COLUMNS)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.usefixtures("indiscreet_driver")
@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["prepare", "URL", "--output=d", *FLAGS], "--sql="),
        (["prepare", "orders.csv", "--items=URL", "--output=d", *FLAGS], "--items_sql"),
        (["prepare", "--sql=SELECT", "*", "URL", "--output=d", *FLAGS], "unrecognized"),
        (["fit", "--sql=SELECT", "*", "URL", "--output=d", *FLAGS], "Cannot place"),
        (["update", "URL", f"--sql={ORDERS}"], "model folder"),
        (["update", "model", "--sql=SELECT", "*", "URL"], "unrecognized"),
    ],
)
def test_nor_does_a_mistaken_command(words, cure, capsys):
    try:
        status = main([word.replace("URL", f"postgresql://me:{SECRET}@db/shop") for word in words])
    except SystemExit as stopped:
        status = stopped.code
    message = capsys.readouterr().err
    assert status == 2 and cure in message and SECRET not in message


@pytest.mark.parametrize(
    ("module", "url", "cure"),
    [
        ("sqlalchemy", URL, r"recbole-vq\[sql\]"),
        ("psycopg2", "postgresql+psycopg2://db/shop", r"recbole-vq\[postgres\]"),
        ("MySQLdb", "mysql://db/shop", r"pip install pymysql.*mysql\+pymysql://"),
        ("pyodbc", "mssql://db/shop", "pip install pyodbc"),
    ],
)
def test_a_missing_library_is_named_with_its_cure(module, url, cure, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SettingsError, match=cure):
        prepare(url, sql=ORDERS, output="d", **SHOP_COLUMNS)
    assert prepare("orders.csv", output="d", **SHOP_COLUMNS).kept
