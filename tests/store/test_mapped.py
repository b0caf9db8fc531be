import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from planted import random_events
from serving.shop import EARLY, folder_of

import recbole_vq
from recbole_vq import ModelFolderError
from recbole_vq.corpus.corpus import Corpus
from recbole_vq.corpus.links import OLDER
from recbole_vq.store import mapped
from recbole_vq.store.folder import read_folder, write_folder
from recbole_vq.store.log import EventLog


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    root = tmp_path_factory.mktemp("shop")
    return read_folder(folder_of("PCTM", EARLY, root / "model", root=root))


def with_events(content, events):
    corpus = content.corpus
    return replace(content, corpus=Corpus.of(corpus.user_ids, corpus.items, events, corpus.provenance))


def written(content, name, above):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mapped, "MAPPED_ABOVE", above)
        write_folder(Path(name), content)
    return Path(name)


@pytest.mark.parametrize("added", [10, 200], ids=["within the spare rows", "past them"])
@pytest.mark.parametrize("timed", [True, False])
def test_a_mapped_log_grows_as_a_linked_one_does_and_leaves_its_files_alone(content, timed, added):
    events = random_events(0, size=300 + added, timed=timed, weighted=timed)
    sizes = len(content.user_ids), len(content.items)
    folder = written(with_events(content, events.take(slice(300))), "mapped", 0)
    before = {path: path.read_bytes() for path in folder.glob("*.npy")}
    stored, linked = read_folder(folder).events, EventLog(events, *sizes)
    first, second = EventLog(stored, *sizes), EventLog(stored, *sizes)
    assert np.shares_memory(first.nodes, stored.items)
    for log in (first, second):
        log.append(events.take(slice(300, None)))
        assert log.latest == linked.latest
        for name, array in linked.arrays().items():
            np.testing.assert_array_equal(log.arrays()[name][: len(log)], array[: len(log)])
    assert before == {path: path.read_bytes() for path in folder.glob("*.npy")}


def test_a_mapped_folder_answers_and_changes_as_a_plain_one(content, monkeypatch):
    users, items = content.user_ids, content.items.ids
    lists = []
    for name, above in (("plain", 10**9), ("mapped", 0)):
        monkeypatch.setattr(mapped, "MAPPED_ABOVE", above)
        model = recbole_vq.load(written(content, name, above))
        model._service.record([{"user_id": users[1], "item_id": items[2]}, {"user_id": "new", "item_id": items[3]}])
        early = recbole_vq.load(name).recommend(users=["new", *users[:5]])
        model.remove_users(users[0])
        lists.append((early, pickle.loads(pickle.dumps(model)).recommend(users=["new", *users[1:5]])))
        assert len([*Path(name).glob("log_nodes-*")]) == (name == "mapped")
    assert all(plain.equals(other) for plain, other in zip(*lists, strict=True))


def test_damage_to_a_mapped_log_is_refused(content):
    [path] = written(content, "cut", 0).glob("log_nodes-*")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ModelFolderError, match="log_nodes.*damaged"):
        read_folder(Path("cut"))
    log = EventLog(content.events, len(content.user_ids), len(content.items))
    log.nodes[0, OLDER] = len(log)
    with pytest.raises(ModelFolderError, match="do not fit together"):
        read_folder(written(with_events(content, log.handed_over()), "astray", 0))
