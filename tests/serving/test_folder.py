import errno
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from store.folders import KEPT, copy_of, files, vectors

import recbole_vq
from recbole_vq import ModelFolderError
from recbole_vq.cli import main
from recbole_vq.store import folder as folder_module
from recbole_vq.store.folder import FORMAT_VERSION, ModelFolder, change_folder, read_folder, write_folder

# Imports once. For each line of input, forks a process that adds pairs of items, and names each pair when it is done.
WRITER = """
import logging, os, signal, sys, time
import recbole_vq.codes.quantiser, recbole_vq.codes.text, recbole_vq.serving.changes, recbole_vq.serving.item_files
from recbole_vq.cli import main
logging.disable(logging.INFO)
print("ready", flush=True)
for line in sys.stdin:
    name, pairs, kill_after = line.split()
    done, signal_done = os.pipe()
    if not (child := os.fork()):
        for number in range(int(pairs)):
            with open(f"{name}.csv", "w") as file:
                file.write(f"id\\n{name}-{number}-a\\n{name}-{number}-b\\n")
            if main(["add-items", "model", f"{name}.csv", "--vectors=pair.npy"]) == 0:
                os.write(1, f"{name}-{number} ".encode())
                os.write(signal_done, b".")
        os._exit(0)
    os.close(signal_done)
    if float(kill_after):
        # The delay counts in changes, so that it suits a machine of any speed.
        os.read(done, 1)
        started = time.perf_counter()
        os.read(done, 1)
        time.sleep(float(kill_after) * (time.perf_counter() - started))
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    print(flush=True)
"""
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="the writers are forked")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_a_folder_of_every_format_version_gives_the_lists_it_gave(version, name):
    model = recbole_vq.load(KEPT / f"format_{version}" / name)
    lists = [model.recommend(users="u1", k=5), model.recommend(history=["i1", "i2"], k=5)]
    expected = pd.read_csv(KEPT / f"format_{version}" / f"{name}.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(pd.concat(lists, ignore_index=True), expected, check_dtype=False, atol=1e-4)


def test_any_content_comes_back_as_it_was_written():
    random, letters = np.random.default_rng(0), [*'a0 "\\\n\0é小😀\ud800']
    for _ in range(25):
        arrays = {
            kind: random.integers(0, 200, random.integers(0, 5, 2)).astype(kind).T[:: random.integers(1, 3)]
            for kind in ("uint8", "int32", "int64", "float32", "bool")
        }
        texts = ["".join(letters[at] for at in random.integers(len(letters), size=size)) for size in range(6)]
        write_folder(Path("model"), ModelFolder({"texts": texts}, {"a.safetensors": arrays, "b.json": texts}))
        content = read_folder(Path("model"))
        assert content.info == {"texts": texts} and content.parts["b.json"] == texts
        for kind, array in arrays.items():
            np.testing.assert_array_equal(content.parts["a.safetensors"][kind], array, strict=True)
        assert len(files(Path("model"))) == 3


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_matches_a_plain_record_of_them(seed):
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
    assert len(files(folder)) == 8


@pytest.mark.parametrize("name", ["VQRecPlus", "DLPRPlus"])
def test_a_damaged_file_is_named(name):
    random, folder = np.random.default_rng(0), copy_of(name)
    for file, data in files(folder).items():
        cut = int(random.integers(len(data) - 2))
        flipped = data[:cut] + bytes([data[cut] ^ 1]) + data[cut + 1 :]
        for damaged in [b"", data[:cut], None, *([flipped] if file != "manifest.json" else [b"[]", b"{}"])]:
            (folder / file).unlink() if damaged is None else (folder / file).write_bytes(damaged)
            with pytest.raises(ModelFolderError, match=file):
                recbole_vq.load(folder)
        (folder / file).write_bytes(data)


def test_a_newer_format_and_a_run_folder_are_told_apart():
    folder = copy_of("DLPRPlus", "run/model")
    with pytest.raises(ModelFolderError, match="Use run.model"):
        recbole_vq.load("run")
    (folder / "manifest.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(ModelFolderError, match="Upgrade recbole-vq"):
        recbole_vq.load(folder)


def test_a_reader_that_is_overtaken_by_a_writer_reads_the_new_state(monkeypatch):
    folder, read_part = copy_of("DLPRPlus"), folder_module._read_part

    def overtaken(*arguments):
        monkeypatch.setattr(folder_module, "_read_part", read_part)
        change_folder(folder, lambda content: ModelFolder(content.info, content.parts | {"user_ids.json": ["late"]}))
        return read_part(*arguments)

    monkeypatch.setattr(folder_module, "_read_part", overtaken)
    assert read_folder(folder).parts["user_ids.json"] == ["late"]


def test_a_full_disk_at_any_write_leaves_the_folder_as_it_was(monkeypatch, capsys):
    before = files(folder := copy_of("VQRecPlus"))
    np.save("new.npy", vectors(1))
    Path("new.csv").write_text("id,title\nnew,mug\n")
    for room in itertools.count():
        left = iter(range(room))

        def filling(descriptor, left=left):
            if next(left, None) is None:
                os.ftruncate(descriptor, 5)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", filling)
        if main(["add-items", "model", "new.csv", "--vectors=new.npy"]) == 0:
            break
        assert "No space left" in capsys.readouterr().err
        assert files(folder) == before
    # The items' arrays, ids and texts, and the manifest. The weights are not written again.
    assert room == 4
    assert recbole_vq.load(folder).info()["items"] == 41


def start_writer():
    np.save("pair.npy", vectors(2))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writer = subprocess.Popen([sys.executable, "-c", WRITER], text=True, bufsize=1, **pipes)
    assert writer.stdout.readline() == "ready\n"
    return writer


def added_pairs(folder):
    content = read_folder(folder)
    ids = content.parts["item_ids.json"]
    assert {*map(len, content.parts["items.safetensors"].values())} == {len(ids)}
    assert [each[:-1] for each in ids[40::2]] == [each[:-1] for each in ids[41::2]]
    return {each[:-2] for each in ids[40:]}


@forks
def test_a_kill_at_a_random_moment_loses_nothing():
    folder, finished = copy_of("VQRecPlus"), set()
    with start_writer() as writer:
        for number, delay in enumerate(np.random.default_rng(0).uniform(0.01, 2, 20)):
            print(f"w{number} 100000 {delay}", file=writer.stdin)
            finished |= {*writer.stdout.readline().split()}
            assert added_pairs(folder) >= finished
        assert len(finished) >= 40
        print("last 1 0", file=writer.stdin)
        assert writer.stdout.readline().split() == ["last-0"]
    assert len(files(folder)) == 8


def test_the_next_change_sweeps_what_a_killed_writer_left():
    folder = copy_of("DLPRPlus")
    left = [".0a1b2c3d.manifest.json", "items-0123456789abcdef.safetensors", ".0a1b2c3d.item_ids-0123456789abcdef.json"]
    for name in [*left, "notes.txt"]:
        (folder / name).write_text("{")
    recbole_vq.load(folder).remove_items("i1")
    assert {*left, "notes.txt"} & {*files(folder)} == {"notes.txt"}


@forks
def test_two_writers_and_a_reader():
    folder, expected = copy_of("VQRecPlus"), {f"{name}-{number}" for name in "xy" for number in range(15)}
    with start_writer() as first, start_writer() as second:
        for writer, name in ((first, "x"), (second, "y")):
            print(f"{name} 15 0", file=writer.stdin)
            writer.stdin.close()
        while first.poll() is None or second.poll() is None:
            assert added_pairs(folder) <= expected
            time.sleep(0.01)
    assert added_pairs(folder) == expected
