"""From run folders to the numbers of a report: a group per protocol, with a row per label."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.studies.comparison.fairness import unfair
from recbole_vq.studies.comparison.plan import ComparisonPlan, Entry, Protocol
from recbole_vq.studies.comparison.worker import FAILURE, is_finished, read_finished
from recbole_vq.studies.report.significance import Estimate, estimate, holm, holm_levels, paired_test

_Pairs = tuple[np.ndarray, np.ndarray]


@dataclass
class Row:
    """`results` holds result.json and costs.json of each entry in `finished`, and `values` their numbers.

    `gain` has the plain 95% interval and Holm's p. `corrected` is the interval that agrees with that p.
    """

    label: str
    entries: list[Entry]
    finished: list[Entry] = field(default_factory=list)
    results: list[dict[str, Any]] = field(default_factory=list)
    failures: list[tuple[Entry, str]] = field(default_factory=list)
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    interval: Estimate | None = None
    gain: Estimate | None = None
    corrected: Estimate | None = None

    @property
    def is_added_baseline(self) -> bool:
        return self.entries[0].is_added_baseline

    @property
    def status(self) -> str:
        done, wanted = len(self.finished), len(self.entries)
        if done == wanted:
            return "done"
        return ("failed" if self.failures else "pending") if not done else f"{done} of {wanted} seeds"

    def mean(self, name: str) -> float | None:
        return float(self.values[name].mean()) if name in self.values and self.values[name].notna().any() else None

    def spread(self, name: str) -> float | None:
        return float(self.values[name].std()) if name in self.values and self.values[name].count() > 1 else None


@dataclass
class Group:
    """`metric` is the one that is tested, and `metrics` those that the tables show.

    `lead` is the best row's difference from the second best.
    """

    protocol: Protocol
    title: str
    rows: list[Row]
    metric: str
    metrics: list[str]
    baseline: Row
    notes: list[str] = field(default_factory=list)
    lead: Estimate | None = None

    @property
    def higher_is_better(self) -> bool:
        return bool(self.baseline.entries[0].config["valid_metric_bigger"])

    @property
    def scores(self) -> dict[str, float]:
        """The tested metric of each label that has one, the best first."""
        means = {row.label: mean for row in self.rows if (mean := row.mean(self.metric)) is not None}
        return dict(sorted(means.items(), key=lambda pair: pair[1], reverse=self.higher_is_better))

    @property
    def ranked(self) -> list[Row]:
        """The best row first, and those without a result last."""
        places = {label: place for place, label in enumerate(self.scores)}
        return sorted(self.rows, key=lambda row: places.get(row.label, len(places)))

    @property
    def results(self) -> list[dict[str, Any]]:
        return [result for row in self.rows for result in row.results]

    @property
    def was_crowded(self) -> bool:
        """Whether a run waited for a core, which makes wall times say more about the machine than the model."""
        return any(
            result["device"] == "cpu" and (_numbers(result)["train_seconds"] or 0) > 1.15 * result["cpu_seconds"] + 2
            for result in self.results
        )


def summarise(plan: ComparisonPlan) -> list[Group]:
    tables: dict[Protocol, dict[str, list[Entry]]] = {}
    for entry in plan.entries:
        tables.setdefault(entry.protocol, {}).setdefault(entry.label, []).append(entry)
    groups = []
    for protocol, labels in tables.items():
        rows = {label: _row(label, entries) for label, entries in labels.items()}
        named = [label for label, row in rows.items() if not row.is_added_baseline]
        baseline = rows[next((label for label in plan.baselines if label in named), named[0])]
        config = baseline.entries[0].config
        metric = config["valid_metric"].lower()
        names = [name.lower() for name in config.given.get("metrics", ["Recall", "NDCG"])]
        metrics = [name if name == "gauc" else f"{name}@{k}" for name in names for k in config["topk"]]
        shown = [*dict.fromkeys([*metrics, metric])]
        groups.append(Group(protocol, _title(protocol, [*tables]), [*rows.values()], metric, shown, baseline))
        _check_fingerprints(groups[-1])
        _test(groups[-1])
    return groups


def _title(protocol: Protocol, protocols: list[Protocol]) -> str:
    siblings = [other for other in protocols if other.dataset == protocol.dataset]
    parts = [protocol.dataset]
    if len({other.train_share for other in siblings}) > 1:
        parts.append(f"trained on {protocol.train_share * 100:g}% of users")
    if len({other.exclude_seen for other in siblings}) > 1:
        parts.append(f"earlier items {'hidden' if protocol.exclude_seen else 'ranked'}")
    return ", ".join(parts)


def _row(label: str, entries: list[Entry]) -> Row:
    row = Row(label, entries)
    for entry in entries:
        if finished := is_finished(entry.folder):
            row.finished.append(entry)
            row.results.append(read_finished(entry.folder))
        if (entry.folder / FAILURE).is_file() and (entry.config["overwrite"] or not finished):
            message = (entry.folder / FAILURE).read_text(encoding="utf-8")
            row.failures.append((entry, f"{message} Its earlier result is shown." if finished else message))
    row.values = pd.DataFrame(map(_numbers, row.results), dtype=float)
    return row


def _numbers(result: dict[str, Any]) -> dict[str, float | None]:
    lists, compiling = result.get("coverage", {}), result.get("compiling", {})
    train = max(0, result["seconds"]["train"] + result["other_training_seconds"] - compiling.get("train", 0))
    test = max(0, result["seconds"]["test"] - compiling.get("test", 0))
    return {
        **result["test"],
        **{f"valid_{name}": value for name, value in result["valid"].items()},
        "coverage": lists.get("itemcoverage@10", next(iter(lists.values()), None)),
        "epochs": result["epochs"],
        "train_seconds": train,
        "pretraining_seconds": result.get("pretraining_seconds", 0),
        "cpu_seconds": result["cpu_seconds"],
        "threads": result["threads"],
        "peak_memory_mb": result["peak_memory_mb"],
        "bytes_per_item": result["bytes_per_item"],
        "model_mb": result["model_bytes"] and result["model_bytes"] / 1e6,
        "query_ms": 1000 * test / result["protocol"].get("test_lists", result["protocol"]["test_users"]),
    }


def _check_fingerprints(group: Group) -> None:
    """All runs have one data set. Its split and candidates may be random, so those are compared seed by seed."""
    seen: dict[int | None, tuple[Entry, str]] = {}
    strays = set()
    for row in group.rows:
        for entry, result in zip(row.finished, row.results, strict=True):
            for scope, part in ((None, "dataset"), (result["seed"], "protocol")):
                other, expected = seen.setdefault(scope, (entry, result[part]["fingerprint"]))
                if result[part]["fingerprint"] != expected:
                    if not row.is_added_baseline:
                        raise unfair(other, entry)
                    strays.add(row.label)
    if strays:
        group.rows = [row for row in group.rows if row.label not in strays]
        names = ", ".join(sorted(strays))
        group.notes.append(f"These baselines did not see the data as the models did, and are left out: {names}.")


def _test(group: Group) -> None:
    users = {row.label: _per_user(row, group.metric) for row in group.rows}
    for row in group.rows:
        if users[row.label]:
            row.interval = estimate(_over_seeds(users[row.label], _all_users(users[row.label])))
    base = users[group.baseline.label]
    # Correcting the added baselines apart keeps every other p the same with and without them.
    for added in (False, True):
        family = [row for row in group.rows if row.is_added_baseline == added and row is not group.baseline]
        _test_family([(row, _pairs(users[row.label], base)) for row in family])
    if len(group.scores) > 1:
        best, second = group.ranked[:2]
        group.lead = paired_test(*_pairs(users[best.label], users[second.label]))
        if group.lead and group.baseline.label in (best.label, second.label):
            # The table tests this pair too, and one pair has one p.
            gain = best.gain or second.gain
            assert gain
            group.lead = group.lead._replace(p=gain.p)


def _test_family(family: list[tuple[Row, _Pairs]]) -> None:
    tested = [(row, pairs, gain) for row, pairs in family if (gain := paired_test(*pairs))]
    p_values = [gain.p for *_, gain in tested]
    for (row, pairs, gain), p, level in zip(tested, holm(p_values), holm_levels(p_values), strict=True):
        row.gain, row.corrected = gain._replace(p=p), paired_test(*pairs, level)


def _pairs(own: list[pd.Series], other: list[pd.Series]) -> _Pairs:
    """By user. Each side has all of its seeds, so that the gain is the difference of the two means that are shown."""
    if not (own and other):
        return np.empty(0), np.empty(0)
    users = _all_users([*own, *other])
    return _over_seeds(own, users), _over_seeds(other, users)


def _per_user(row: Row, metric: str) -> list[pd.Series]:
    """Each run's value by user."""
    runs = []
    for entry in row.finished:
        with np.load(entry.folder / "per_user.npz") as columns:
            if metric in columns:
                runs.append(pd.Series(columns[metric], columns["user_id"], dtype=float))
    return runs


def _all_users(runs: list[pd.Series]) -> pd.Index:
    return runs[0].index.append([run.index for run in runs[1:]]).unique()


def _over_seeds(runs: list[pd.Series], users: pd.Index) -> np.ndarray:
    """Each user's mean over seeds.

    Where seeds test different users, one that a run lacks gets that run's mean, and the others' deviations from it
    grow to make up. So the mean of all is still the mean of the runs' means, and its standard error is that mean's.
    """
    deviations = [(run - run.mean()).reindex(users, fill_value=0) * len(users) / len(run) for run in runs]
    return np.mean([run.mean() for run in runs]) + np.mean(deviations, axis=0)
