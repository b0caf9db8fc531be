"""A version that is kept, with its import, and not put in service."""

from pathlib import Path

import pandas as pd
import pytest
from lifecycle.life import DAY, MODEL, NOW, files_naming, fit, log, rows_of, send, stored_rows

import recbole_vq
from recbole_vq import SettingsError
from recbole_vq.cli import main
from recbole_vq.serving.changes.publishing import publish
from recbole_vq.serving.service import Service
from recbole_vq.store.folder import read_folder
from recbole_vq.store.versions import KEPT_VERSIONS


def trained(export, model="MostPop", **settings):
    fit(export, model, output="elsewhere", **settings)
    content = read_folder(Path("elsewhere/model"))
    return content.version, content.corpus


def test_it_changes_nothing_until_a_rollback_brings_it_in_as_publishing_would_have(capsys):
    old, new = log(end=NOW - 9 * DAY), log(seed=1)
    model = fit(old)
    updates = pd.DataFrame({"user": ["covered", "later"], "item": "i1", "time": [NOW - 5 * DAY, NOW - DAY]})
    model.update(updates)
    model.remove_users("u1-id")
    server, before = Service(MODEL), stored_rows()
    lists = server.answer(user="u3-id")

    assert publish(MODEL, *trained(new, "ITQ", code_length=8, epochs=1), aside=True) == 2
    server.refresh()
    assert stored_rows() == before and server.answer(user="u3-id") == lists and not files_naming("u1-id")
    assert main(["versions", str(MODEL)]) == 0
    assert [line[:7].strip() for line in capsys.readouterr().out.splitlines()[1:]] == ["1 *", "2 aside"]

    send("live", time=NOW - 7)
    model.remove_users("u2-id")
    assert not files_naming("u2-id") and model.versions()[1]["aside"]
    assert main(["rollback", str(MODEL), "--to=2"]) == 0
    expected = rows_of(new[~new["user"].isin(["u1-id", "u2-id"])]) + rows_of(updates[1:])
    expected["live", "i1", NOW - 7] = 1
    assert stored_rows() == expected and Service(MODEL).info()["model"] == "ITQ"
    assert not model.versions()[1]["aside"] and model.rollback() == 1


def test_bad_nights_push_out_no_good_version_and_no_plain_rollback_picks_one():
    bad = trained(log(seed=1))
    assert publish(MODEL, *bad, aside=True) == 1 and Service(MODEL).info()["version"] == 1
    publish(MODEL, *bad, aside=True)
    publish(MODEL, *bad)
    for _ in range(KEPT_VERSIONS):
        publish(MODEL, *bad, aside=True)
    model = recbole_vq.load(MODEL)
    assert [each["version"] for each in model.versions() if not each["aside"]] == [1, 3]
    assert len(model.versions()) == KEPT_VERSIONS and model.rollback() == 1
    with pytest.raises(SettingsError, match="no version before 1"):
        model.rollback()
