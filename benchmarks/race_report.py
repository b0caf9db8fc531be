"""The tables and the plot of race.py. Validation rows make every choice: of a trial, and of its epoch."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

Result = dict[str, Any]
Point = dict[str, float]

OURS = ("VQRecPlus", "VQRank")
NEARLY = 0.95


def by_entrant(results: list[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result["entrant"], []).append(result)
    return groups


def frontier(trials: list[Result]) -> list[Point]:
    """The points of any trial that validate better than all that took less time. The last is the entrant's best."""
    kept: list[Point] = []
    for point in sorted((point for trial in trials for point in trial["points"]), key=lambda point: point["seconds"]):
        if not kept or point["valid"] > kept[-1]["valid"]:
            kept.append(point)
    return kept


def first_to_reach(points: list[Point], goal: Point) -> Point | None:
    """On the validation rows and on the test rows."""
    return next((own for own in points if own["valid"] >= goal["valid"] and own["test"] >= goal["test"]), None)


def print_tables(results: list[Result]) -> None:
    groups = by_entrant(results)
    print("| Trial | Best epoch | CPU s | Validation N | Test N | Converged |\n|---|--:|--:|--:|--:|---|")
    for name, trials in groups.items():
        for trial in trials:
            others = [other["settings"] for other in trials]
            own = [f"{key}={value}" for key, value in trial["settings"].items() if _varies(key, others)]
            best = trial["points"][-1]
            scores = f"{best['epoch']} | {best['seconds']:.1f} | {best['valid']:.4f} | {best['test']:.4f}"
            print(f"| {' '.join([name, *own])} | {scores} | {'yes' if trial['converged'] else 'no'} |")

    ours = {name: frontier(groups[name]) for name in OURS if name in groups}
    print("\n| To reach | Validation N | Test N | Its CPU s |", *(f"{name}, s | Ratio |" for name in ours))
    print("|---|--:|--:|--:|" + "--:|--:|" * len(ours))
    for name in (name for name in groups if name not in ours):
        points = frontier(groups[name])
        nearly = next(point for point in points if point["valid"] >= NEARLY * points[-1]["valid"])
        for label, goal in ((f"{name}, at its best", points[-1]), (f"{name}, at {NEARLY:.0%} of that", nearly)):
            cells = [f"{goal['valid']:.4f}", f"{goal['test']:.4f}", f"{goal['seconds']:.1f}"]
            for our_points in ours.values():
                cells += _time_and_ratio(first_to_reach(our_points, goal), goal)
            print(f"| {label} | {' | '.join(cells)} |")


def _varies(key: str, settings: list[dict[str, Any]]) -> bool:
    return any(own.get(key) != settings[0].get(key) for own in settings)


def _time_and_ratio(reached: Point | None, goal: Point) -> list[str]:
    if reached is None:
        return ["never", ""]
    two_digits = float(f"{goal['seconds'] / reached['seconds']:.2g}")
    return [f"{reached['seconds']:.1f}", f"{two_digits:g}"]


def plot(results: list[Result], dataset: str, path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for number, (name, trials) in enumerate(by_entrant(results).items()):
        colour = f"C{number}"
        for trial in trials:
            axes.plot(*_coordinates(trial["points"]), color=colour, linewidth=0.6, alpha=0.35)
        axes.plot(*_coordinates(frontier(trials)), "o-", color=colour, markersize=4, drawstyle="steps-post", label=name)
    axes.set(xscale="log", xlabel="CPU seconds on one thread", ylabel="Test NDCG@10", ylim=(0, None))
    axes.set_title(f"{dataset}: the best validated model within a time. Faint lines are single trials", fontsize=10)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "race"}):
        figure.savefig(path, metadata={"Date": None})


def _coordinates(points: list[Point]) -> tuple[list[float], list[float]]:
    """Without a model that scores at random, before its first epoch."""
    shown = [point for point in points if point["epoch"] or point["valid"] > points[-1]["valid"] / 10]
    return [point["seconds"] for point in shown], [point["test"] for point in shown]
