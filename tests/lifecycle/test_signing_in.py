import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest
from lifecycle.life import MODEL, NOW, files_naming, fit, history, log, refit, rows_of, send, stored_rows
from serving.folders import KEPT, files

import recbole_vq
from recbole_vq import DataError
from recbole_vq.corpus.erasure import user_number
from recbole_vq.serving.changes.backups import back_up, restore
from recbole_vq.serving.changes.removing_events import remove_events
from recbole_vq.serving.changes.signing_in import merge_user
from recbole_vq.serving.service import Service
from recbole_vq.store import opened
from recbole_vq.store.folder import read_corrections

EXPORT = log()
VISITOR, CUSTOMER = "u1-id", "u2-id"
MERGED = EXPORT.replace(VISITOR, CUSTOMER)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    output = tmp_path_factory.mktemp("signing-in") / "run"
    fit(EXPORT, "PCTM", output=output)
    return output


@pytest.fixture
def server(fitted):
    shutil.copytree(fitted, "run")
    return Service(MODEL)


def items_of(user, table=MERGED):
    return table[table["user"] == user]["item"].tolist()


def test_it_is_one_entry_after_which_both_ids_have_one_history_and_one_list(server):
    other, before, alone = Service(MODEL), files(MODEL), server.answer(user=CUSTOMER)
    assert [merge_user(server.source, VISITOR, CUSTOMER) for _ in range(2)] == [8, 0]
    assert [name.split("-")[0] for name, data in files(MODEL).items() if data != before[name]] == ["journal"]
    assert server.answer(user=CUSTOMER) != alone
    send(VISITOR, "i7")
    for each in (server, other, Service(MODEL), pickle.loads(pickle.dumps(server))):
        each.refresh()
        assert [event["item_id"] for event in each.history(VISITOR)][::-1] == [*items_of(CUSTOMER), "i7"]
        assert each.answer(user=VISITOR) == each.answer(user=CUSTOMER)
        state = each.source.served.state
        assert state.count_users() == len(state.user_numbers()) == 29 and len(state.log) == len(EXPORT) + 1
        assert sorted(state.log.by_owner(state.log.user_counts)) == [0, *[8] * 28, 17]
    assert server.answer(user=CUSTOMER) == other.answer(user=VISITOR) == Service(MODEL).answer(user=VISITOR)


@pytest.mark.parametrize("fold_above", [-100, 10**6])
def test_unknown_ids_and_chains(server, fold_above, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", fold_above)
    merge_user(server.source, "cookie", 7)
    server.record([{"user_id": "cookie", "item_id": "i1"}])
    assert merge_user(server.source, "7.0", "account") == 1
    merge_user(server.source, "phone", "cookie")
    assert merge_user(server.source, "account", "phone") == 0
    server.record([{"user_id": "phone", "item_id": "i2"}, {"user_id": "stranger", "item_id": "i3"}])
    assert [history(user) for user in ("cookie", 7, "phone", "account")] == [["i1", "i2"]] * 4
    assert {user for user, _, _ in stored_rows() - rows_of(EXPORT)} == {"account", "stranger"}
    server.remove_users("phone")
    assert not [path for user in ("cookie", "phone", "account") for path in files_naming(user, MODEL)]


def test_a_merge_that_would_mix_two_people_up_is_refused(server):
    merge_user(server.source, VISITOR, CUSTOMER)
    for visitor, cure in [(VISITOR, "another customer"), ("undefined", "missing id"), ("u3-id", "own id"), (" ", "id")]:
        with pytest.raises(DataError, match=cure):
            merge_user(server.source, visitor, "u3-id")
    assert stored_rows() == rows_of(MERGED)


def test_it_survives_training_imports_and_backups_under_either_id(server):
    back_up(MODEL, Path("shop.zip"))
    late = pd.DataFrame({"user": [VISITOR], "item": "i3", "time": NOW - 1007})
    send(VISITOR, "i3", time=NOW - 1007)
    merge_user(server.source, VISITOR, CUSTOMER)
    whole, merged = pd.concat([EXPORT, late]), pd.concat([MERGED, late.assign(user=CUSTOMER)])
    for again in (
        lambda: recbole_vq.load(MODEL).update(whole),
        lambda: recbole_vq.load(MODEL).update(merged),
        refit,
        lambda: fit(whole, "ITQ", code_length=8, epochs=1, overwrite=True),
        lambda: fit(merged, overwrite=True),
        lambda: recbole_vq.load(MODEL).rollback(3),
        lambda: restore(Path("shop.zip"), MODEL),
    ):
        again()
        assert stored_rows() == rows_of(merged) and history(VISITOR) == items_of(CUSTOMER, merged)


@pytest.mark.parametrize("erased", [VISITOR, CUSTOMER])
@pytest.mark.parametrize("knows_of_it", [True, False])
def test_an_erasure_of_either_takes_both(server, erased, knows_of_it):
    """The erasure may be made in a copy, which hears of the merge only from a backup."""
    shutil.copytree("run", "copy")
    merge_user(server.source, VISITOR, CUSTOMER)
    back_up(MODEL, Path("shop.zip"))
    run = Path("run" if knows_of_it else "copy")
    Service(run / "model").remove_users(erased)
    for again in (lambda: restore(Path("shop.zip"), run / "model"), lambda: fit(EXPORT, output=run, overwrite=True)):
        again()
        assert stored_rows(run / "model") == rows_of(MERGED[MERGED["user"] != CUSTOMER])
        assert not files_naming(VISITOR, run) and not files_naming(CUSTOMER, run)
    send(VISITOR, folder=run / "model")
    assert history(CUSTOMER, run / "model") == []


def test_the_kept_folder_still_has_its_sign_ins_and_its_removal():
    folder = KEPT / "format_3" / "DLPRPlus"
    assert history("u10", folder) == history("u11", folder) and history("visitor", folder) == history("u13", folder)
    [removal] = read_corrections(folder).removals.values()
    assert {*removal.users} == {user_number("u12")} and removal.takes_untimed and history("visitor", folder)


def test_an_earlier_erasure_does_not_end_it(server):
    server.remove_users(CUSTOMER)
    merge_user(server.source, VISITOR, CUSTOMER)
    fit(EXPORT, overwrite=True)
    assert history(CUSTOMER) == items_of(VISITOR, EXPORT)


@pytest.mark.parametrize("choice", [{"users": CUSTOMER}, {"before": int(EXPORT["time"][120])}])
def test_a_removal_takes_the_rows_that_an_export_has_under_the_visitor(server, choice):
    merge_user(server.source, VISITOR, CUSTOMER)
    remove_events(server.source, **choice)
    left = stored_rows()
    assert len(history(CUSTOMER)) < 16
    fit(EXPORT, overwrite=True)
    assert stored_rows() == left
