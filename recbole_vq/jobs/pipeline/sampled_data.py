"""A log that is too large to train on whole.

The model trains on a sample of the users. Counts, SparseEASE and the ranker read the whole log, but for the events that
are held out from a second sample, so the ranker is fitted and tested against the counts that it will be served with.
"""

import logging
import time
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from recbole_vq.corpus.corpus import Corpus
from recbole_vq.errors import SettingsError
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.search.ranks import tie_order
from recbole_vq.jobs.pipeline.baselines import rule_settings
from recbole_vq.jobs.pipeline.deadline import RANKER_SHARES, TRAINING_SHARES, Deadline
from recbole_vq.jobs.pipeline.list_budget import users_ending_by, with_lists_of
from recbole_vq.jobs.pipeline.model_export import folder_content
from recbole_vq.jobs.pipeline.model_training import changed
from recbole_vq.jobs.pipeline.second_stage import fit_second_stage
from recbole_vq.jobs.pipeline.training_data import TrainingData
from recbole_vq.jobs.pipeline.trial import Trial
from recbole_vq.plugin.config import Config
from recbole_vq.plugin.data.corpus_dataset import CorpusDataset, Inherited, describe_corpus
from recbole_vq.plugin.data.held_out import HeldOutLists
from recbole_vq.plugin.data.loading import FILTERS
from recbole_vq.plugin.data.ranking_loader import require_test_rows
from recbole_vq.plugin.data.replay import held_out_lists
from recbole_vq.plugin.data.split import Stage
from recbole_vq.plugin.data.time_splits import IN_TIME
from recbole_vq.plugin.evaluation.metrics import Ranks
from recbole_vq.store.content import Arrays, Version
from recbole_vq.store.log import EventLog

logger = logging.getLogger(__name__)

MOST_JUDGED_USERS = 10_000
MOST_TRAINED_ITEMS = 50_000
_STOPPING_USERS = 5_000
_EASE_WEIGHTS = 2**23
"""In a large log each weight takes thousands of steps."""
_FEWEST_NEIGHBOURS = 8


@dataclass(frozen=True)
class Sample:
    """A corpus whose events are grouped by user, and whose users are numbered at random.

    The model trains on the first `trained_users`, whose commonest items come first. Those from `first_judged` on have
    events held out. The items from `active_items` on have no event.
    """

    corpus: Corpus
    trained_users: int
    first_judged: int
    active_items: int

    @classmethod
    def of(cls, corpus: Corpus, size: int, seed: int) -> Self:
        """Either sample of users has about `size` events at most."""
        lengths = np.bincount(corpus.events.users)
        users = np.random.default_rng(seed).permutation(np.flatnonzero(lengths))
        trained = _within(lengths[users], size)
        judged = min(_within(lengths[users[::-1]], size), MOST_JUDGED_USERS, (len(users) + 1) // 2)
        corpus = corpus.with_users(users)

        # No held-out event has a say in which items the model gets.
        events = corpus.events
        votes = np.bincount(events.items[events.users < min(trained, len(users) - judged)], minlength=len(corpus.items))
        is_active = np.bincount(events.items, minlength=len(corpus.items)) > 0
        corpus = corpus.with_items(np.lexsort((-votes, ~is_active)))
        return cls(corpus.grouped_by_user(), trained, len(users) - judged, int(is_active.sum()))

    @property
    def trained_items(self) -> int:
        return min(self.active_items, MOST_TRAINED_ITEMS)

    @property
    def judged_users(self) -> int:
        return len(self.corpus.user_ids) - self.first_judged

    def start_of(self, user: int) -> int:
        return int(self.corpus.events.users.searchsorted(np.int32(user)))


def can_sample(config: Config) -> bool:
    """Only counts can list an item that the model was not trained on."""
    return bool(config["ranker"]) or config.model_class.family == "counts"


def refuse_filters(config: Config, events: int) -> None:
    if given := [key for key in (*FILTERS, "train_share") if key in config.given]:
        raise SettingsError(
            f"{given[0]} works on RecBole's tables, which would hold only a sample of these {events:,} events. "
            "Use --at_least, --duplicates or --k_core instead, or raise --sample above their number."
        )


class SampledData(TrainingData):
    """`dataset` is the sample that trains, and `judged` the one that has events held out."""

    is_trained_again = False

    def __init__(self, config: Config, sample: Sample, inherited: Inherited | None = None) -> None:
        self._sample = sample
        corpus = sample.corpus
        start = sample.start_of(sample.first_judged)
        self.judged = CorpusDataset(config, corpus.take(slice(start, None)), quiet=True)
        self._is_known = self._known_events(start)
        logger.info(f"Counting {len(corpus.events):,} events")
        self._log = EventLog(corpus.events.take(self._is_known), len(corpus.user_ids), len(corpus.items))
        self.judged.counted = self._log
        if self.judged.is_replayed:
            self.judged.arriving = corpus.events.take(~self._is_known).in_time()
        super().__init__(self._training_sample(config, inherited), test_users=MOST_JUDGED_USERS)
        self._ease = _ease(config, self._log)
        self._described = describe_corpus(corpus, config["dataset"]) | {
            "items": sample.active_items,
            "sample": {"users": sample.trained_users, "items": sample.trained_items},
        }

    def describe(self, config: Config) -> dict[str, Any]:
        require_test_rows(held_out_lists(config, self.judged, Stage.TEST, 1))
        for warning in self.judged.warnings:
            logger.warning(warning)
        return {"dataset": self._described, "warnings": self.judged.warnings}

    def shares(self, config: Config) -> int:
        return TRAINING_SHARES + RANKER_SHARES

    def stopping_rows(self, config: Config) -> Any:
        return super().stopping_rows(changed(config, valid_users=config["valid_users"] or _STOPPING_USERS))

    def validated(self, trial: Trial, deadline: Deadline) -> Trial:
        config = trial.config
        if not (content := folder_content(config, trial.trainer.model, trial.dataset)):
            raise SettingsError(f"{config['model']} gets no model folder, so fit cannot use it.")
        items, info = self._sample.corpus.items, content.info
        arrays = {**content.arrays, **self._ease}
        ties = tie_order(len(items), config["seed"])
        self._version = Version.of(self._sample.corpus, info | {"dataset": self._described}, arrays, ties)
        inputs = ScorerInputs(info["kind"], info["model"], info["settings"], arrays, items, ties, self._log)

        users = MOST_JUDGED_USERS
        if (seconds := deadline.seconds_to_rank()) is not None:
            end = time.perf_counter() + seconds
            users = min(users, users_ending_by(end, config, inputs, self.judged.part(Stage.TEST), Stage.TEST))
        self._test_users = users
        logger.info(f"Scoring against the whole log, with up to {users:,} users each for validation and test")
        part = self.judged.part(Stage.VALID)
        valid = held_out_lists(config, part, Stage.VALID, min(users, config["valid_users"] or users))
        if not (config["ranker"] and len(valid.users)):
            return trial.judged_alone(inputs, valid)
        return trial.with_stage(fit_second_stage(with_lists_of(config, users), inputs, part, self._ease))

    def to_publish(self, trial: Trial) -> tuple[Version, Corpus]:
        """The log that was counted gets the held-out events too, and so need not be linked again."""
        corpus, is_known = self._sample.corpus, self._is_known
        self._log.append(corpus.events.take(~is_known))

        def reordered(column: np.ndarray) -> np.ndarray:
            return np.append(column[is_known], column[~is_known])

        loose_times = None if corpus.loose_times is None else reordered(corpus.loose_times)
        whole = replace(
            corpus, events=self._log.handed_over(), origins=reordered(corpus.origins), loose_times=loose_times
        )
        # An item that has no event gets its code from its text, as an added one does.
        active = self._sample.active_items
        version = replace(self._version, item_texts=corpus.items.texts[:active] + [""] * (len(corpus.items) - active))
        return version.with_parts(trial.stage.parts if trial.stage else {}), whole

    def _known_events(self, judged_from: int) -> np.ndarray:
        """[events] of bool: those that training and counts may know."""
        events = self._sample.corpus.events
        is_known = np.ones(len(events), dtype=bool) if events.weights is None else events.weights >= 0
        is_known[judged_from + self.judged.held_out()] = False
        if self.judged.test_cutoffs and events.times is not None:
            is_known &= events.times < self.judged.test_cutoffs[Stage.VALID]
        return is_known

    def _training_sample(self, config: Config, inherited: Inherited | None) -> CorpusDataset:
        """It holds out events of its own to stop on. All of it precedes any cut-off in time, so it needs none."""
        sample = self._sample
        rows = np.flatnonzero(self._is_known[: sample.start_of(sample.trained_users)])
        corpus = sample.corpus.take(rows[sample.corpus.events.items[rows] < sample.trained_items])
        corpus = corpus.with_users(np.arange(sample.trained_users)).with_items(np.arange(sample.trained_items))
        config = changed(config, split_by="interaction") if config["split_by"] in IN_TIME else config
        return CorpusDataset(config, corpus, inherited=inherited, quiet=True)

    def _held_out(self) -> CorpusDataset:
        return self.judged

    def _breakdown(self, config: Config, rows: HeldOutLists, ranks: Ranks) -> dict[str, Any]:
        """The judged users alone cannot tell how popular an item is."""
        return {}


def _ease(config: Config, log: EventLog) -> Arrays:
    if not (config["ranker"] or getattr(config.model_class, "rule", None) is SparseEASE):
        return {}
    logger.info("Fitting SparseEASE")
    settings = rule_settings() | config.settings
    neighbours = min(settings["ease_neighbours"], max(_FEWEST_NEIGHBOURS, _EASE_WEIGHTS // len(log.item_counts)))
    return SparseEASE.fit(log, settings | {"ease_neighbours": neighbours} | config.given)


def _within(lengths: np.ndarray, events: int) -> int:
    """How many of the first users have no more than `events` together, but at least one."""
    return max(1, int(lengths.cumsum().searchsorted(events, side="right")))
