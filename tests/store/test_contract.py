"""What a folder must do, whether its journal is its own or a store's. Under a store, each user has another folder."""

import errno
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from lifecycle.life import files_naming, history
from lifecycle.test_any_sequence import Shop
from serving.folders import KEPT, as_new_export, forked, forks, stale_files, vectors
from store.cluster import running_cluster

from recbole_vq.cli import main
from recbole_vq.serving.changes.joining import follow_store
from recbole_vq.serving.changes.signing_in import merge_user
from recbole_vq.serving.service import Service
from recbole_vq.store import mapped, opened
from recbole_vq.store.change import Change
from recbole_vq.store.folder import read_erasures, read_folder
from recbole_vq.store.journal import Place, append_change, read_changes, read_entries
from recbole_vq.store.reading import read_manifest
from recbole_vq.store.replica import backend_of
from recbole_vq.store.sqlite import SqliteJournal


@pytest.fixture(params=["embedded", "postgresql"])
def store(request):
    return running_cluster().new_store() if request.param == "postgresql" else None


@pytest.fixture
def folders(store):
    first = Path(shutil.copytree(KEPT / "format_2" / "VQRecPlus", "first"))
    if store is None:
        return first, first
    for folder in ("first", "second"):
        follow_store(folder, store)
    return first, Path("second")


@pytest.fixture
def journal(store, folders):
    if store is None:
        Path("journal").touch()
        SqliteJournal(Path("journal")).start()
        return SqliteJournal(Path("journal"))
    return backend_of(folders[0]).database.journal(read_manifest(folders[0]).journal)


def event(user, **fields):
    return {"user_id": user, "item_id": "i1", **fields}


def test_a_journal_gives_back_what_it_was_given_from_any_place(journal, store, monkeypatch):
    if store:
        monkeypatch.setattr("recbole_vq.store.postgres.database._ENTRIES_AT_A_TIME", 2)
    assert read_changes(journal, Place()) == ([], Place())
    changes = [Change(new_users=["é\0" * 10**number]) for number in (0, 4, 1, 2, 4, 3)]
    places = [Place()]
    for change in changes:
        places.append(append_change(journal, places[-1], change))
    for number, place in enumerate(places):
        assert read_changes(journal, place) == (changes[number:], places[-1])


def test_a_journal_takes_several_entries_at_once(journal):
    Path("source").touch()
    (source := SqliteJournal(Path("source"))).start()
    end = Place()
    for name in "abc":
        end = append_change(source, end, Change(new_users=[name]))
    journal.extend(Place(), read_entries(source, Place()))
    assert read_changes(journal, Place()) == read_changes(source, Place())


def test_a_journal_refuses_whoever_has_another_past(journal):
    first = append_change(journal, Place(), Change(new_users=["a"]))
    end = append_change(journal, first, Change(new_users=["b"]))
    others = [Place(2, first.digest), Place(3, b"another")]
    attempts = [lambda place=place: append_change(journal, place, Change()) for place in [Place(), first, *others]]
    for attempt in attempts + [lambda place=place: read_changes(journal, place) for place in others]:
        with pytest.raises(OSError) as refusal:
            attempt()
        assert refusal.value.errno == errno.ESTALE
    assert read_changes(journal, Place())[1] == end


def test_every_kind_of_change_reaches_the_other(folders):
    one, other = map(Service, folders)
    for change in (
        lambda: one.record([event("ann"), event("u1")]),
        lambda: one.add_items({"new": "mug"}, vectors=vectors(1)),
        lambda: one.remove_items("i5"),
        lambda: merge_user(one.source, "ann", "u1"),
        lambda: as_new_export(folders[0], read_folder(folders[0])),
        lambda: one.remove_users("newcomer"),
        one.rollback,
    ):
        change()
        one.refresh()
        assert other.refresh() and not other.refresh()
        assert other.info() == one.info() and other.answer(user="ann", k=50) == one.answer(user="ann", k=50)
    assert not files_naming("newcomer", ".") and stale_files(folders[1]) <= {"store.json"}


def test_training_hears_of_an_erasure_that_was_made_elsewhere(folders):
    before = len(read_erasures(folders[1]))
    Service(folders[0]).remove_users("u5")
    assert len(read_erasures(folders[1])) == before + 1


@pytest.mark.parametrize("fold_above", [0, 10**6])
def test_writers_at_once_store_each_id_once(folders, fold_above, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", fold_above)
    monkeypatch.setattr(mapped, "MAPPED_ABOVE", fold_above)

    def write(folder):
        service = Service(folder)
        return sum(service.record([event("shared", id=number), event("own")]) for number in range(6))

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(write, [*folders, folders[0]])) == 6 + 18
    assert [len(history(user, folder)) for folder in folders for user in ("shared", "own")] == [6, 18] * 2


@forks
def test_a_forked_or_pickled_writer_disturbs_no_other(folders):
    service = Service(folders[0])
    service.record([event("ann")])
    assert os.waitpid(forked(lambda: service.record([event("ann")])), 0)[1] == 0
    pickle.loads(pickle.dumps(service)).record([event("ann")])
    service.record([event("ann")])
    assert len(history("ann", folders[1])) == 4


def test_every_command_takes_an_empty_folder_with_a_store(folders, store, capsys):
    Path("rows.csv").write_text("user_id,item_id,timestamp\nlate,i2,30\n")
    commands = [
        ["update", "rows.csv"],
        ["backup", "--output=shop.zip"],
        ["remove-items", "i5"],
        ["remove-users", "u5"],
        ["remove-events", "--user=u6"],
        ["rollback", "--to=1"],
        ["versions"],
        ["info"],
    ]
    for command, *options in commands:
        place = [command, f"--store={store}"] if store else ["first"]
        assert main([command, place[0], *options, *place[1:]]) == 0, capsys.readouterr().err
    assert main(["restore", "shop.zip", *(["--output=new", f"--store={store}"] if store else ["--output=first"])]) == 0
    assert [history(user, folders[1]) for user in ("late", "u5", "u6")] == [["i2"], [], []]
    assert Service(folders[1]).info()["retired_items"] == 2


@forks
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", "1"))))
def test_any_sequence_holds_under_a_store_too(seed, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", 10)
    Shop(seed, running_cluster().new_store()).live(20)
