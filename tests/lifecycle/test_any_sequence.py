"""Random sequences of all that can happen to a folder, against a plain record of what it must hold."""

import os
import shutil
import signal
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lifecycle.life import DAY, MODEL, NOW, files_naming, fit, log, refit, rows_of, stored_rows
from serving.folders import forked, forks

import recbole_vq
from recbole_vq.serving.changes import live_folder
from recbole_vq.serving.changes.backups import back_up, restore
from recbole_vq.serving.changes.joining import follow_store
from recbole_vq.serving.changes.removing_events import remove_events
from recbole_vq.serving.changes.signing_in import merge_user
from recbole_vq.serving.service import Service
from recbole_vq.store import mapped, opened
from recbole_vq.store.folder import read_folder
from recbole_vq.store.versions import KEPT_VERSIONS

STEPS = 30
FILE_EVENTS = ("os.rename", "os.remove", "sqlite3.connect")


class Reference:
    """What a folder holds, as counters and dicts. `imports` has the rows of each export that a version goes with.

    Rows keep the id that they came under. `removed` holds tests of a row, and `customers` whom a visitor became.
    """

    def __init__(self, export):
        self.imports = {0: rows_of(export)}
        self.updates = {0: Counter()}
        self.live = Counter()
        self.versions = {1: 0}
        self.serving = 1
        self.erased, self.retired, self.prices = set(), set(), {}
        self.removed, self.customers = [], {}

    @property
    def export(self):
        return self.versions[self.serving]

    def rows(self):
        return self.as_stored(self.imports[self.export] | self.updates[self.export] | self.live)

    def as_stored(self, rows):
        kept = [row for row in rows.elements() if row[0] not in self.erased and not self.is_removed(row)]
        return Counter((self.customer(user), item, moment) for user, item, moment in kept)

    def is_removed(self, row):
        return any(takes(*row) for takes in self.removed)

    def customer(self, user):
        return self.customer(self.customers[user]) if user in self.customers else user

    def ids_of(self, user):
        return {
            user,
            self.customer(user),
            *(each for each in self.customers if self.customer(each) == self.customer(user)),
        }

    def erase(self, user):
        self.erased |= self.ids_of(user)

    def add_version(self, export=None):
        key = self.export
        if export is not None:
            key = max(self.imports) + 1
            self.imports[key] = rows_of(export)
            end = export[~export["user"].isin(self.erased)]["time"].max()
            self.updates[key] = Counter({row: n for row, n in self.updates[self.export].items() if row[2] > end})
        previous, self.serving = self.serving, max(self.versions) + 1
        self.versions[self.serving] = key
        self.keep_the_last(previous)

    def keep_the_last(self, previous):
        while len(self.versions) > KEPT_VERSIONS:
            del self.versions[min(self.versions.keys() - {previous, self.serving})]

    def restore(self, versions, serving, updates):
        """From a backup of these versions, and of the `updates` to the one in service."""
        previous, later = self.serving, self.updates[self.export]
        self.versions = versions | {number: key for number, key in self.versions.items() if number > max(versions)}
        self.serving = serving
        self.updates[self.export] = updates | later
        self.keep_the_last(previous)

    def roll_back(self, number):
        self.updates[self.versions[number]] |= self.updates[self.export]
        self.serving = number


class Shop:
    """Each action returns what to do to the folder, and what to do to the reference.

    With a `store`, the server has a folder of its own.
    """

    def __init__(self, seed, store=None):
        self.random = np.random.default_rng(seed)
        self.moments = count(NOW // 60 * 60 - 30 * DAY + 13, 600)
        export = self.new_export()
        fit(export, "MostPop", attributes="price")
        self.store, self.served = store, Path("run/served") if store else MODEL
        if store:
            follow_store(MODEL, store)
            follow_store(self.served, store)
        self.reference, self.server = Reference(export), Service(self.served)

    def live(self, steps):
        actions = [self.live_event, self.update, self.overwrite, self.retrain, self.edit, self.retire, self.erase]
        actions += [self.roll_back, self.restore, self.remove, self.sign_in, self.kill, self.kill]
        for action in self.random.choice(actions if self.store else [*actions, self.copy_back], steps):
            print(action.__name__)
            self.do(action)
            self.check()

    def new_export(self):
        """Its catalogue may be another altogether. It ends before the first later event, or among them."""
        options = {"prefix": self.random.choice(["i", "i", "n"]), "seed": self.random.integers(3)}
        return log(users=12, items=8, each=4, end=NOW - 31 * DAY, **options).assign(price=1.0)

    def later_rows(self):
        users = [f"u{user}-id" for user in self.random.integers(15, size=3)]
        items = [f"i{item}" for item in self.random.integers(10, size=3)]
        rows = pd.DataFrame({"user": users, "item": items, "time": [next(self.moments) for _ in users]})
        return rows.iloc[[0, 0, 1, 2]]

    def some_item(self):
        """One that the export describes, since a later export's first word on an item is newer than an edit."""
        exported = self.reference.as_stored(self.reference.imports[self.reference.export])
        return str(self.random.choice(sorted({item for _, item, _ in exported})))

    def live_event(self):
        rows = self.later_rows()
        events = [{"user_id": user, "item_id": item, "time": moment} for user, item, moment in rows.to_numpy().tolist()]
        return lambda: self.server.record(events), lambda: self.reference.live.update(rows_of(rows))

    def update(self):
        """The file overlaps what the folder has."""
        rows, reference = self.later_rows(), self.reference
        known = pd.DataFrame([*reference.live.elements()][-4:], columns=rows.columns)
        table = pd.concat([rows, known]) if len(known) else rows
        return lambda: recbole_vq.load(MODEL).update(table), lambda: reference.updates[reference.export].update(
            rows_of(rows)
        )

    def overwrite(self):
        """The export has some of the events that came live."""
        export = self.new_export()
        live = [*self.reference.live.elements()][: self.random.integers(6)]
        if live:
            export = pd.concat([export, pd.DataFrame(live, columns=["user", "item", "time"]).assign(price=1.0)])
        model = self.random.choice(["MostPop", "ITQ"])
        settings = {"code_length": 8, "epochs": 1} if model == "ITQ" else {}
        return (
            lambda: fit(export, model, attributes="price", overwrite=True, force=True, **settings),
            lambda: self.reference.add_version(export),
        )

    def retrain(self):
        return refit, self.reference.add_version

    def edit(self):
        item, price = self.some_item(), float(self.random.integers(2, 1000))
        table = pd.DataFrame({"item": [item], "price": [price]})
        return lambda: recbole_vq.load(MODEL).update(items=table), lambda: self.reference.prices.update({item: price})

    def retire(self):
        retired = self.reference.retired
        item = str(self.random.choice(sorted(retired))) if retired and self.random.random() < 0.4 else self.some_item()
        undo = item in retired
        return lambda: self.server.remove_items(item, undo=undo), lambda: retired.symmetric_difference_update({item})

    def erase(self):
        user = f"u{self.random.integers(9, 15)}-id"
        return lambda: self.server.remove_users(user, unknown="skip"), lambda: self.reference.erase(user)

    def remove(self):
        """Of some days, or of one user or item in them. They end before any row that is yet to be sent."""
        reference = self.reference
        rows = sorted(reference.rows())
        user, item, moment = rows[self.random.integers(len(rows))]
        after, before = moment - 3 * DAY, min(moment + 3 * DAY, next(self.moments))
        choice = self.random.choice([{"users": user}, {"items": item}, {}])
        chosen = [(who, what) for who, what, when in rows if after <= when < before]
        pairs = {(each, what) for who, what in chosen for each in reference.ids_of(who)}
        users = reference.ids_of(user)

        def takes(who, what, when):
            is_named = {"users": who in users, "items": what == item, "": (who, what) in pairs}["".join(choice)]
            return is_named and after <= when < before

        return (
            lambda: remove_events(self.server.source, after=after, before=before, **choice),
            lambda: reference.removed.append(takes),
        )

    def sign_in(self):
        reference = self.reference
        users = sorted({f"u{user}-id" for user in range(15)} - reference.erased - reference.customers.keys())
        if len(users) < 2:
            return None
        visitor, customer = self.random.choice(users, 2, replace=False).tolist()
        return (
            lambda: merge_user(self.server.source, visitor, customer),
            lambda: reference.customers.update({visitor: customer}),
        )

    def roll_back(self):
        number = int(self.random.choice([*self.reference.versions]))
        return lambda: recbole_vq.load(MODEL).rollback(number), lambda: self.reference.roll_back(number)

    def go_on(self, *more):
        actions = [self.live_event, self.erase, self.retire, self.edit, self.update, self.remove, self.sign_in, *more]
        for action in self.random.choice(actions, 3):
            self.do(action)

    def restore(self):
        """A backup is written, some more happens, and it is restored under the server."""
        reference = self.reference
        back_up(MODEL, Path("backup.zip"))
        saved = dict(reference.versions), reference.serving, reference.updates[reference.export].copy()
        self.go_on(self.overwrite, self.overwrite, self.retrain)
        return lambda: restore(Path("backup.zip"), MODEL), lambda: reference.restore(*saved)

    def copy_back(self):
        """The folder is copied, some more happens, and the copy is put back under the server."""
        backup = shutil.copytree(MODEL, "backup")
        self.go_on()
        self.server.refresh()
        if self.random.random() < 0.5:
            shutil.copytree(backup, MODEL, dirs_exist_ok=True)
            shutil.rmtree(backup)
        else:
            MODEL.rename("old")
            Path(backup).rename(MODEL)
        self.server.refresh()
        shutil.rmtree("old", ignore_errors=True)

    def kill(self):
        """An action is killed at one of its steps on the disk. It has then happened whole, or not at all."""
        actions = [self.live_event, self.update, self.overwrite, self.retrain, self.erase, self.roll_back]
        action = self.random.choice([*actions, self.remove, self.restore])
        on_folder, on_reference = action()
        steps = iter(range(self.random.integers(3 if action in actions[:2] else 40), -1, -1))
        before = self.progress()

        def dying():
            def watch(event, arguments):
                if event in FILE_EVENTS and "run/" in str(arguments[0]) and not next(steps, 1):
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(watch)
            # OpenMP's threads do not survive a fork, and a child that waited for them would hang.
            torch.set_num_threads(1)
            on_folder()

        status = os.waitpid(forked(dying), 0)[1]
        assert status in (0, signal.SIGKILL)
        # An erasure or a restore that got no answer is made again.
        is_repeated = action in (self.erase, self.restore)
        if is_repeated:
            on_folder()
        if status == 0 or is_repeated or self.progress() != before:
            on_reference()

    def progress(self):
        version = Service(MODEL).info()["version"]
        return version, stored_rows()

    def do(self, action):
        for step in action() or ():
            step()

    def check(self):
        self.server.refresh()
        versions = recbole_vq.load(MODEL).versions()
        reference, corpus = self.reference, read_folder(MODEL).corpus
        assert stored_rows() == reference.rows()
        assert {corpus.items.ids[item] for item in np.flatnonzero(corpus.retired)} == reference.retired
        prices = dict(zip(corpus.items.ids, corpus.items.attributes["price"].tolist(), strict=True))
        assert {item: prices[item] for item in reference.prices} == reference.prices
        assert not [path for user in reference.erased for path in files_naming(user)]
        assert [version["version"] for version in versions] == [*reference.versions]
        for visitor in reference.customers:
            theirs = [row for row in reference.rows().elements() if row[0] == reference.customer(visitor)]
            assert len(self.server.history(visitor, 1000)) == len(theirs)
        info = self.server.info()
        assert (info["version"], info["events"]) == (reference.serving, reference.rows().total())
        assert not {row["item_id"] for row in self.server.answer(user="u0-id", k=99)} & reference.retired


@forks
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", "6"))))
def test_no_acknowledged_event_is_lost_or_doubled_and_no_erased_id_is_in_any_file(seed, monkeypatch):
    monkeypatch.setattr(live_folder, "SECONDS_OF_QUIET", 0)
    monkeypatch.setattr(opened, "FOLD_ABOVE", [10, 10**6][seed % 2])
    monkeypatch.setattr(mapped, "MAPPED_ABOVE", [0, 10**6, 10**6][seed % 3])
    Shop(seed).live(STEPS)
