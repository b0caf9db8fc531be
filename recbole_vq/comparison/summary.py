"""From run folders to the numbers of a report: a group per protocol, with a row per label."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from recbole_vq.comparison.fairness import unfair
from recbole_vq.comparison.plan import Entry, Plan, Protocol
from recbole_vq.comparison.significance import Estimate, estimate, holm, paired_test
from recbole_vq.comparison.worker import COSTS, FAILURE, is_finished


@dataclass
class Row:
    """`results` holds result.json and costs.json of each entry in `finished`, and `values` their numbers."""

    label: str
    entries: list[Entry]
    finished: list[Entry] = field(default_factory=list)
    results: list[dict[str, Any]] = field(default_factory=list)
    failures: list[tuple[Entry, str]] = field(default_factory=list)
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    interval: Estimate | None = None
    gain: Estimate | None = None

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
    """`metric` is the one that is tested, and `metrics` those that the tables show."""

    protocol: Protocol
    title: str
    rows: list[Row]
    metric: str
    metrics: list[str]
    baseline: Row

    @property
    def results(self) -> list[dict[str, Any]]:
        return [result for row in self.rows for result in row.results]

    @property
    def was_crowded(self) -> bool:
        """Whether a run waited for a core, which makes wall times say more about the machine than the model."""
        return any(
            result["device"] == "cpu" and result["seconds"]["train"] > 1.15 * result["cpu_seconds"] + 2
            for result in self.results
        )


def summarise(plan: Plan) -> list[Group]:
    tables: dict[Protocol, dict[str, list[Entry]]] = {}
    for entry in plan.entries:
        tables.setdefault(entry.protocol, {}).setdefault(entry.label, []).append(entry)
    groups = []
    for protocol, labels in tables.items():
        rows = {label: _row(label, entries) for label, entries in labels.items()}
        baseline = rows[next((label for label in plan.baselines if label in rows), next(iter(rows)))]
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
        if is_finished(entry.folder):
            result, costs = (json.loads((entry.folder / name).read_bytes()) for name in ("result.json", COSTS))
            row.finished.append(entry)
            row.results.append(costs | result)
        elif (entry.folder / FAILURE).is_file():
            row.failures.append((entry, (entry.folder / FAILURE).read_text(encoding="utf-8")))
    row.values = pd.DataFrame(map(_numbers, row.results), dtype=float)
    return row


def _numbers(result: dict[str, Any]) -> dict[str, float | None]:
    lists = result["coverage"]
    return {
        **result["test"],
        **{f"valid_{name}": value for name, value in result["valid"].items()},
        "coverage": lists.get("itemcoverage@10", next(iter(lists.values()))),
        "epochs": result["epochs"],
        "train_seconds": result["seconds"]["train"],
        "cpu_seconds": result["cpu_seconds"],
        "threads": result["threads"],
        "peak_memory_mb": result["peak_memory_mb"],
        "bytes_per_item": result["bytes_per_item"],
        "query_ms": 1000 * result["seconds"]["test"] / result["protocol"]["test_users"],
    }


def _check_fingerprints(group: Group) -> None:
    """All runs have one data set. Its split and candidates may be random, so those are compared seed by seed."""
    seen: dict[int | None, tuple[Entry, str]] = {}
    for row in group.rows:
        for entry, result in zip(row.finished, row.results, strict=True):
            for scope, part in ((None, "dataset"), (result["seed"], "protocol")):
                other, expected = seen.setdefault(scope, (entry, result[part]["fingerprint"]))
                if result[part]["fingerprint"] != expected:
                    raise unfair(other, entry)


def _test(group: Group) -> None:
    base = _per_user(group.baseline, group.metric)
    for row in group.rows:
        own = _per_user(row, group.metric)
        if own:
            row.interval = estimate(_over_seeds(own).to_numpy())
        # Where the split follows the seed, only seeds that both models ran make pairs.
        shared = {split for split, _ in own} & {split for split, _ in base}
        if shared and row is not group.baseline:
            ours, theirs = (_over_seeds([run for run in runs if run[0] in shared]) for runs in (own, base))
            row.gain = paired_test(ours.to_numpy(), theirs[ours.index].to_numpy())
    tested = [(row, row.gain) for row in group.rows if row.gain]
    for (row, gain), p in zip(tested, holm([gain.p for _, gain in tested]), strict=True):
        row.gain = gain._replace(p=p)


def _per_user(row: Row, metric: str) -> list[tuple[str, pd.Series]]:
    """Each run's fingerprint, and its value by user."""
    runs = []
    for entry, result in zip(row.finished, row.results, strict=True):
        with np.load(entry.folder / "per_user.npz") as columns:
            if metric in columns:
                runs.append((result["protocol"]["fingerprint"], pd.Series(columns[metric], columns["user_id"])))
    return runs


def _over_seeds(runs: list[tuple[str, pd.Series]]) -> pd.Series:
    return pd.concat([values for _, values in runs], axis=1).mean(axis=1)
