"""The records through erasures, expiry, faults, backups, copies and a store."""

import shutil
import stat
import time
from pathlib import Path

import pytest
from impact.shopping import records_of
from server.running import serving, until
from store.cluster import running_cluster

from recbole_vq.cli import main
from recbole_vq.corpus.erasure import user_number
from recbole_vq.serving.changes.joining import follow_store
from recbole_vq.serving.impact import fatigue, recorder
from recbole_vq.serving.impact.report import read_report
from recbole_vq.serving.service import Service
from recbole_vq.store import shown
from recbole_vq.store.replica import shared_records


def visit(shop, *users):
    for user in users:
        shop.send(user, "p1", list_id=shop.show(user)["list_id"], value=1)
    shop.flush()


def users_in(folder):
    return read_report(Path(folder)).placements[0].groups["model"].users


def test_an_erasure_takes_stored_lists_and_those_in_any_workers_buffer(start, folder):
    one, other = start(folder), start(folder)
    visit(one, "visitor", "bob")
    one.ok("POST", "/users/ann/merge", {"from": "visitor"})
    list_ids = [one.show("ann", "cart")["list_id"], other.show("visitor", "cart")["list_id"]]
    one.flush()
    assert main(["remove-users", "model", "ann"]) == 0
    other.flush()
    assert [records_of(user) for user in ("visitor", "ann", "bob")] == [0, 0, 2]
    assert not any(each.encode() in (folder / "shown.sqlite").read_bytes() for each in list_ids)

    one.service.refresh()
    one.show("ann")
    assert one.counts()[:2] == [2, 2]


def test_a_user_who_has_only_been_shown_a_list_can_be_erased(shop):
    shop.show("ann")
    assert shop.call("DELETE", "/users/nobody").status_code == 404
    shop.ok("DELETE", "/users/ann")
    assert records_of("ann") == 0


def test_an_erasure_before_the_first_record_is_written_takes_it_too(shop):
    shop.show("ann")
    Service("model").remove_users("ann", unknown="skip")
    shop.service.refresh()
    shop.flush()
    assert records_of("ann") == 0


def test_records_expire(shop, monkeypatch):
    monkeypatch.setattr(shown, "ROWS_AT_A_TIME", 1)
    visit(shop, "ann")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 89 * 86_400)
    visit(shop, "bob")
    assert users_in("model") == 2
    monkeypatch.setattr(time, "time", lambda: now + 91 * 86_400)
    assert shop.counts()[0] == 1 and (records_of("ann"), records_of("bob")) == (0, 2)


def test_lists_go_on_while_nothing_can_be_written_and_the_buffer_is_bounded(shop, folder, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "MOST_WAITING_BYTES", 2000)
    folder.rename("away")
    for _ in range(10):
        assert shop.items("ann", fatigue=True)
        shop.flush()
    assert caplog.text.count("cannot be written") == 1
    Path("away").rename(folder)
    assert shop.counts()[1] == 4 and "recbole_vq_lists_unrecorded_total 6" in shop.call("GET", "/metrics").text


def test_a_damaged_file_stops_no_list_and_no_event(shop, folder, capsys):
    visit(shop, "ann")
    (folder / "shown.sqlite").write_bytes(b"ruined" * 1000)
    assert shop.call("GET", "/impact").status_code == 503
    assert main(["backup", "model", "--output=shop.zip"]) == 2 and "shown.sqlite" in capsys.readouterr().err
    assert shop.items("bob", fatigue=True)
    visit(shop, "bob")
    assert shop.counts() == [1, 2, 1, 1, 1] and [*folder.glob("unreadable-*/shown.sqlite")]


def test_the_file_is_as_private_as_the_folders_others(shop, folder):
    next(folder.glob("events-*")).chmod(0o640)
    visit(shop, "ann")
    assert stat.S_IMODE((folder / "shown.sqlite").stat().st_mode) == 0o640


def test_a_backup_has_the_records_and_a_restore_keeps_later_ones_and_erasures(shop):
    visit(shop, "ann", "bob")
    assert main(["backup", "model", "--output=shop.zip"]) == 0
    visit(shop, "cy")
    shop.ok("DELETE", "/users/ann")
    assert main(["restore", "shop.zip", "--output=model"]) == main(["restore", "shop.zip", "--output=new"]) == 0
    assert [records_of(user) for user in ("ann", "bob", "cy")] == [0, 2, 2]
    assert [records_of(user, "new") for user in ("ann", "bob", "cy")] == [2, 2, 0]

    Path("model/shown.sqlite").unlink()
    assert main(["restore", "shop.zip", "--output=model"]) == 0
    assert [records_of(user) for user in ("ann", "bob")] == [0, 2]


@pytest.mark.parametrize("way", ["copied", "renamed"])
def test_an_old_copy_in_the_folders_place_brings_no_erased_list_back(shop, folder, way):
    visit(shop, "ann", "bob")
    shutil.copytree(folder, "old")
    visit(shop, "cy")
    shop.ok("DELETE", "/users/ann")
    shop.report()
    if way == "copied":
        shutil.copytree("old", folder, dirs_exist_ok=True)
    else:
        shutil.rmtree(folder)
        Path("old").rename(folder)
    shop.service.refresh()
    assert (records_of("ann"), records_of("bob")) == (0, 2)
    if way == "renamed":
        assert shop.counts() == [2, 2, 2, 2, 2]


def test_machines_share_records_and_erasures_through_a_store_and_outlast_its_outage(start, folder, monkeypatch):
    cluster = running_cluster()
    monkeypatch.setattr("recbole_vq.store.postgres.shown.ROWS_AT_A_TIME", 2)
    monkeypatch.setattr(shown, "ROWS_AT_A_TIME", 2)
    one = start(folder)
    visit(one, "ann")
    store = cluster.new_store()
    for name in ("model", "second"):
        follow_store(name, store)
    one.service.refresh()
    other = start("second")
    for _ in range(fatigue.SHOWINGS):
        ignored = one.items("bob", "корзина")
    visit(other, "cy")
    one.report()
    assert other.counts() == one.counts() == [2, 2, 2, 2, 2]

    cluster.kill()
    assert not {*other.items("bob", "корзина", fatigue=True)} & {*ignored}
    for user in ("ann", "dee"):
        other.show(user)
    assert other.counts()[:2] == [3, 4] and users_in("model") == 2
    cluster.start()

    # A third machine has no records, and the second has yet to send one of ann's.
    assert main(["remove-users", "third", "ann", "bob", f"--store={store}"]) == 0
    in_store = shared_records(Path("third"))
    assert not in_store.has_user(user_number("ann")) and not in_store.has_user(user_number("bob"))
    other.report()
    for shop in (other, one):
        shop.service.refresh()
        assert shop.counts()[:2] == [2, 2]
    assert not in_store.has_user(user_number("ann")) and records_of("ann") == records_of("ann", "second") == 0

    assert main(["backup", "third", "--output=shop.zip"]) == main(["restore", "shop.zip", "--output=alone"]) == 0
    assert users_in("alone") == 2
    monkeypatch.setattr(shown, "KEPT_DAYS", 0)
    read_report(Path("third"))
    assert not in_store.has_user(user_number("cy"))


def test_a_server_writes_its_lists_by_itself_and_when_it_stops(folder):
    with serving(folder) as server, server.client() as client:
        client.post("/recommend", json={"user": "ann", "placement": "home"})
        until(lambda: shown.ShownFile(folder).has_user(user_number("ann")))
        client.post("/recommend", json={"user": "bob", "placement": "home"})
    assert records_of("bob") == 1
