"""Pre-training one model on several data sets."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from recbole_vq.config import Config
from recbole_vq.data.domains import DomainsDataset
from recbole_vq.data.packed_loader import PackedLoader
from recbole_vq.data.ranking_loader import RankingLoader
from recbole_vq.data.split import Stage
from recbole_vq.data.text_dataset import TextDataset
from recbole_vq.errors import SettingsError
from recbole_vq.experiment.export import folder_content
from recbole_vq.experiment.fitting import fit_model
from recbole_vq.experiment.result import Run, describe_protocol, finish
from recbole_vq.experiment.run_folder import check_same_data, choose_folder, run_folder
from recbole_vq.models.vqrec import VQRec
from recbole_vq.settings import merge, read_settings
from recbole_vq.store.folder import write_folder
from recbole_vq.training.pretraining import PretrainingTrainer, from_first_process, process_rank

logger = logging.getLogger(__name__)


def pretrain(
    model: str | type | None = None,
    *,
    datasets: Sequence[str] = (),
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> Run:
    """Pre-train VQRec or VQRecPlus on `datasets`, with the settings of `train`. Launch with torchrun to share it."""
    started = time.perf_counter()
    files = [config_files] if isinstance(config_files, str | Path) else config_files
    names = datasets or merge(*map(read_settings, files)).get("datasets", ())
    names = names.split(",") if isinstance(names, str) else [*map(str, names)]
    if not names or len(set(names)) < len(names):
        raise SettingsError("Name each data set once, as in --datasets=A,B,C.")
    config = Config(model, "+".join(names), files, settings)
    if not issubclass(config.model_class, VQRec) or config["item_embedding"] == "ids":
        raise SettingsError(f"{config['model']} cannot be pre-trained here. Use VQRec or VQRecPlus, with item codes.")
    for key in ("item_index", "refit"):
        if config[key]:
            raise SettingsError(f"{key} belongs to a run on one data set. Leave it out of pre-training.")

    with _process_group(config["device"]), ExitStack() as stack:
        rank, processes = process_rank()
        if rank == 0:
            stack.enter_context(run_folder(config, datasets=names))
        else:
            logging.disable(logging.WARNING)
            stack.callback(logging.disable, logging.NOTSET)
        config["output"] = from_first_process(config["output"])
        folder = choose_folder(config)

        dataset = DomainsDataset(config, [TextDataset(Config(model, name, files, settings)) for name in names])
        facts: dict[str, Any] = {"dataset": dataset.describe()}
        logger.info(
            "{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**facts["dataset"])
        )
        valid, test = (_loaders(dataset, stage) for stage in (Stage.VALID, Stage.TEST))
        if rank == 0:
            check_same_data(folder, facts["dataset"]["fingerprint"])
        # One process fits the quantiser, so that all have the same codes whatever their hardware.
        dataset.use_codes(from_first_process(dataset.item_codes() if rank == 0 else None))

        train_data = PackedLoader(config, dataset, shard=rank, shards=processes)
        trainer = fit_model(config, train_data, valid, trainer_class=PretrainingTrainer)
        assert isinstance(trainer, PretrainingTrainer)
        for phase, loaders in (("valid", valid), ("test", test)):
            facts[phase] = trainer.evaluate(loaders, load_best_model=False) if loaders else {}
            facts[f"{phase}_by_domain"] = trainer.by_domain if loaders else {}
        facts["protocol"] = next((describe_protocol(loader) for loader in (test or valid).values()), {})
        facts["seconds"] = {"train": trainer.seconds}
        run = None
        if rank == 0:
            content = folder_content(config, trainer.model, dataset)
            assert content
            write_folder(folder / "model", content)
            run = finish(folder, config, trainer, started, processes=processes, **facts)
        return from_first_process(run)


def _loaders(dataset: DomainsDataset, stage: Stage) -> dict[int, RankingLoader]:
    sample = dataset.config["valid_users"] or 2000
    loaders = (RankingLoader(domain.config, domain, stage, sample=sample) for domain in dataset.domains)
    return {int(offset): loader for offset, loader in zip(dataset.item_offsets, loaders, strict=False) if loader}


@contextmanager
def _process_group(device: torch.device) -> Iterator[None]:
    """Join the processes that torchrun started, unless the caller has."""
    joining = "WORLD_SIZE" in os.environ and not distributed.is_initialized()
    if joining:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # The others wait while the first process encodes all item text.
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12))
    try:
        yield
    finally:
        if joining:
            distributed.destroy_process_group()
