import copy
import errno
import itertools
import json
import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import leaves
from serving.folders import (
    KEPT,
    copy_of,
    files,
    first_format,
    forked,
    forks,
    stale_files,
    vectors,
    with_items,
    with_parts,
)

import recbole_vq
from recbole_vq import ModelFolderError
from recbole_vq.cli import main
from recbole_vq.serving.service import Service
from recbole_vq.store import opened, reading
from recbole_vq.store.folder import read_folder, write_folder
from recbole_vq.store.manifest import FORMAT_VERSION

ODD_VALUES = [None, "x", -1, 3, 4, 0.5, True, [], {}]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_a_folder_of_every_format_version_gives_the_lists_it_gave(version, name):
    model = recbole_vq.load(KEPT / f"format_{version}" / name)
    lists = [model.recommend(users="u1", k=5), model.recommend(history=["i1", "i2"], k=5)]
    expected = pd.read_csv(KEPT / f"format_{version}" / f"{name}.csv", keep_default_na=False)
    if (version, name) == (1, "DLPRPlus"):
        # A history's code is now learned from the log, in every folder.
        lists, expected = lists[:1], expected[:5]
    pd.testing.assert_frame_equal(pd.concat(lists, ignore_index=True), expected, check_dtype=False, atol=1e-4)


def test_any_content_comes_back_as_it_was_written(shop):
    random, letters, base = np.random.default_rng(0), [*'a0 "\\\n\0é小😀\ud800'], read_folder(shop)
    for _ in range(10):
        arrays = {
            kind: random.integers(0, 200, random.integers(0, 5, 2)).astype(kind).T[:: random.integers(1, 3)]
            for kind in ("uint8", "int32", "int64", "float32", "bool")
        }
        texts = ["".join(letters[at] for at in random.integers(len(letters), size=size)) for size in range(26)]
        attributes = {texts[9]: np.array(texts, dtype=object), "n": np.where(random.random(26) < 0.3, np.nan, 0.1)}
        written = with_items(
            with_parts(base, odd=arrays), ids=texts, texts=texts, text_fields=("b", "a"), attributes=attributes
        )
        write_folder(shop, written)
        content = read_folder(shop)
        assert (content.info, content.items.ids, content.items.text_fields) == (base.info, texts, ("b", "a"))
        for ours, theirs in [
            (content.arrays["odd"], arrays),
            (content.items.attributes, attributes),
            (content.events.columns(), base.events.columns()),
        ]:
            assert ours.keys() == theirs.keys()
            for name in theirs:
                np.testing.assert_array_equal(ours[name], theirs[name], strict=True)
        assert not stale_files(shop)


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_matches_a_plain_record_of_them(seed, monkeypatch):
    monkeypatch.setattr(opened, "FOLD_ABOVE", [-100, 0, 10**6][seed])
    random, model = np.random.default_rng(seed), recbole_vq.load(folder := copy_of("VQRecPlus"))
    texts = model.recommend(history=[], k=40).set_index("item_id")["text"].to_dict()
    offered = set(texts)
    for step in range(12):
        chosen = random.choice([*texts], 3, replace=False).tolist()
        action = random.choice(["add", "replace", "remove", "undo"])
        if action in ("add", "replace"):
            items = dict.fromkeys([*chosen, f"={step}, é"], f"小 {step}")
            model.add_items(items, vectors=vectors(4, step), replace=action == "replace")
            texts |= items
            offered = {*items} | (offered if action == "add" else set())
        else:
            model.remove_items(chosen, undo=action == "undo")
            offered = offered | {*chosen} if action == "undo" else offered - {*chosen}
        table = recbole_vq.load(folder).recommend(users="u1", k=1000, exclude_seen=False)
        assert table.set_index("item_id")["text"].to_dict() == {item: texts[item] for item in offered}
        pd.testing.assert_frame_equal(table, model.recommend(users="u1", k=1000, exclude_seen=False))
    assert not stale_files(folder)


@pytest.mark.parametrize("copied", [first_format, copy_of])
@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_a_damaged_file_is_named(name, copied):
    random, folder = np.random.default_rng(0), copied(name)
    if copied is copy_of:
        recbole_vq.load(folder).remove_items("i1")
    for file, data in files(folder).items():
        if file.startswith("manifest-"):
            continue
        cut = data.index(b"retired") if file.endswith(".sqlite") else int(random.integers(len(data) - 1))
        flipped = data[:cut] + bytes([data[cut] ^ 1]) + data[cut + 1 :]
        for damaged in [b"", data[:cut], None, *([flipped] if file != "manifest.json" else [b"[]", b"{}"])]:
            (folder / file).unlink() if damaged is None else (folder / file).write_bytes(damaged)
            with pytest.raises(ModelFolderError, match=file):
                recbole_vq.load(folder)
        (folder / file).write_bytes(data)


def edits(manifest, values):
    """Each value of the manifest, at any depth, deleted or replaced by each of `values`."""
    listed = {"parts": 0} if "parts" in manifest else {"versions": 0, "corpus": 0}
    paths = {tuple(leaf.split("."))[:depth] for leaf in leaves(manifest | listed) for depth in range(1, 4)}
    paths = {path for path in paths if not path[-1].isdigit()} | {("parts", name) for name in manifest.get("parts", ())}
    for path, value in itertools.product(sorted(paths), [KeyError, *values]):
        parent = edited = copy.deepcopy(manifest)
        for key in path[:-1]:
            parent = parent[key]
        if value is KeyError:
            del parent[path[-1]]
        else:
            parent[path[-1]] = value
        if json.dumps(edited) != json.dumps(manifest):
            yield path, json.dumps(edited)


def test_every_edit_of_the_manifest_is_refused():
    path = copy_of("VQRecPlus") / "manifest.json"
    for _, text in edits(json.loads(path.read_text()), [1, "x"]):
        path.write_text(text)
        with pytest.raises(ModelFolderError, match="manifest.json"):
            recbole_vq.load("model")


@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_an_edit_of_format_1_is_refused_or_harmless_unless_nothing_can_show_it(name):
    path = first_format(name) / "manifest.json"
    before, unseen = Service("model").answer(user="u1"), set()
    manifest = json.loads(path.read_text())
    for place, text in edits(manifest, ODD_VALUES):
        path.write_text(text)
        try:
            if Service("model").answer(user="u1") != before:
                unseen.add(place[-1])
        except ModelFolderError:
            pass
    # No array has a shape that depends on these.
    assert unseen <= {"temperature", "layer_norm_eps", "n_heads"}


def test_a_newer_format_and_a_run_folder_are_told_apart():
    folder = copy_of("DLPRPlus", "run/model")
    with pytest.raises(ModelFolderError, match="Use run.model"):
        recbole_vq.load("run")
    (folder / "manifest.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(ModelFolderError, match="Upgrade recbole-vq"):
        recbole_vq.load(folder)


def test_a_reader_that_is_overtaken_by_a_writer_reads_the_new_state(monkeypatch):
    folder, read_part = copy_of("DLPRPlus"), reading._read_part

    def overtaken(*arguments):
        monkeypatch.setattr(reading, "_read_part", read_part)
        recbole_vq.load(folder).remove_users("u0")
        return read_part(*arguments)

    monkeypatch.setattr(reading, "_read_part", overtaken)
    assert "u0" not in read_folder(folder).user_ids


def test_a_full_disk_at_any_write_of_a_migration_leaves_format_1_as_it_was(monkeypatch, capsys):
    before = files(folder := first_format("VQRecPlus"))
    np.save("new.npy", vectors(1))
    Path("new.csv").write_text("id,title\nnew,mug\n")
    for room in itertools.count():
        left = iter(range(room))

        def filling(descriptor, left=left):
            if stat.S_ISREG(os.fstat(descriptor).st_mode) and next(left, None) is None:
                os.ftruncate(descriptor, 5)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", filling)
        if main(["add-items", "model", "new.csv", "--vectors=new.npy"]) == 0:
            break
        assert "No space left" in capsys.readouterr().err
        assert files(folder) == before
    # Nothing that is the same is written again, and the manifest's twin can be done without.
    assert room == len(files(folder).keys() - before.keys()) + 1
    assert recbole_vq.load(folder).info()["items"] == 41


def test_the_next_change_sweeps_what_a_killed_writer_left_and_no_more():
    folder, name = copy_of("DLPRPlus"), "0123456789abcdef"
    left = [".0a1b2c3d.manifest.json", f"items-{name}.safetensors", f".0a1b2c3d.item_ids-{name}.json"]
    left += [".draft-1-0a1b2c3d-0a1b2c3d.manifest.json", f"journal-{name}.sqlite", f"journal-{name}.sqlite-journal"]
    for file in [*left, "notes.txt"]:
        (folder / file).write_text("{")
    recbole_vq.load(folder).remove_items("i1")
    assert {*left, "notes.txt"} & {*files(folder)} == {"notes.txt"}


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_modes_are_kept_through_every_kind_of_write():
    folder = first_format("DLPRPlus")
    for path in folder.iterdir():
        path.chmod(0o600 if path.name.startswith("users-") else 0o640)
    model = recbole_vq.load(folder)
    for change in (model.remove_items, model.remove_users, lambda _: write_folder(folder, read_folder(folder))):
        change("i1" if change == model.remove_items else "u1")
        modes = {name.split("-")[0]: stat.S_IMODE((folder / name).stat().st_mode) for name in files(folder)}
        assert [modes[name] for name in ("manifest.json", "items")] == [0o640] * 2
        assert [modes[name] for name in ("users", "events", "journal")] == [0o600] * 3


@forks
def test_a_read_only_folder_opens_with_its_journal():
    # The superuser may write anywhere, so it becomes another user, who could not enter pytest's folders.
    with tempfile.TemporaryDirectory() as name:
        model = recbole_vq.load(folder := copy_of("DLPRPlus", name))
        model.remove_items("i1")
        model.recommend(users="u1")
        for path in [*folder.iterdir(), folder]:
            path.chmod(0o555)

        def read():
            if os.getuid() == 0:
                os.setuid(65534)
            service = Service(folder)
            assert service.info()["retired_items"] == 1 and service.answer(user="u1") and not service.refresh()
            with pytest.raises(PermissionError):
                service.remove_items("i2")

        assert os.waitpid(forked(read), 0)[1] == 0
