"""The counting models that a comparison adds to each of its tables."""

from dataclasses import replace

from recbole_vq.jobs.runs.identity import config_for
from recbole_vq.settings.declaring import Role
from recbole_vq.studies.comparison.plan import ComparisonPlan, Entry, make_entry
from recbole_vq.studies.report.summary import Group

COUNTING_BASELINES = ("MostPop", "Trending", "BuyAgain", "TIFUKNN", "PCTM", "SparseEASE")


def baseline_entries(plan: ComparisonPlan, groups: list[Group]) -> list[Entry]:
    """With their own defaults, on the data and protocol of the runs that have finished."""
    entries: list[Entry] = []
    for group in groups:
        if group.protocol.dataset not in plan.with_added_baselines:
            continue
        named = {name for row in group.rows for name in (row.label, row.entries[0].model)}
        for name in (name for name in COUNTING_BASELINES if name not in named):
            entries += (_like(entry, name, plan) for entry in _one_per_split(group))
    return entries


def _one_per_split(group: Group) -> list[Entry]:
    """Counting draws nothing at random, so only a seed that changes the split or the candidates needs a run."""
    firsts: dict[str, Entry] = {}
    for row in [group.baseline, *group.rows]:
        for entry, result in zip(row.finished, row.results, strict=True):
            firsts.setdefault(result["protocol"]["fingerprint"], entry)
    return [*firsts.values()]


def _like(entry: Entry, name: str, plan: ComparisonPlan) -> Entry:
    config = entry.config
    shared = {
        key: value
        for key, value in config.given.items()
        if config.role_of(key) in (Role.DATA, Role.PROTOCOL) or key in ("seed", "overwrite", "use_gpu", "gpu_id")
    }
    # RecBole's own default split differs between the families of models.
    shared["eval_args"] = config.settings["eval_args"]
    made = make_entry(entry.protocol.dataset, name, name, config_for(name, config["dataset"], shared), plan.output)
    # Programs that read DATASET/*/result.json find there only the runs that they asked for.
    return replace(made, folder=made.folder.parent / "yardsticks" / made.folder.name, is_added_baseline=True)
