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
from recbole_vq.experiment.inputs import input_digest
from recbole_vq.experiment.result import Run, describe_protocol, describe_training
from recbole_vq.experiment.run import train
from recbole_vq.experiment.run_folder import run_folder
from recbole_vq.models.vqrec import VQRec
from recbole_vq.settings import merge, read_settings
from recbole_vq.training.packed import keep_text_pooling
from recbole_vq.training.pretraining import PretrainingTrainer, from_first_process, process_rank

logger = logging.getLogger(__name__)


def pretrain(
    model: str | type | None = None,
    *,
    datasets: Sequence[str] = (),
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> Run:
    """Pre-train one model on several data sets. Launch with torchrun to share the work.

    Args:
        model: VQRec or VQRecPlus with item codes, or RecGURU.
        datasets: Names of folders under `data_path`. RecGURU takes a source and a target.
        config_files: YAML files of settings, later ones winning.
        **settings: Any setting of `train`. These win over `config_files`.
    """
    started = time.perf_counter()
    files = [config_files] if isinstance(config_files, str | Path) else config_files
    names = datasets or merge(*map(read_settings, files)).get("datasets", ())
    names = names.split(",") if isinstance(names, str) else [*map(str, names)]
    if not names or len(set(names)) < len(names):
        raise SettingsError("Name each data set once, as in --datasets=A,B,C.")
    config = Config(model, "+".join(names), files, settings)
    if "source_dataset" in config.final_config_dict:
        # RecGURU trains on both domains at once, and recommends in the last.
        if len(names) != 2:
            raise SettingsError(f"{config['model']} takes two data sets, as in --datasets=SOURCE,TARGET.")
        return train(model, dataset=names[1], config_files=files, **{**settings, "source_dataset": names[0]})
    if not issubclass(config.model_class, VQRec) or config["item_embedding"] == "ids":
        raise SettingsError(f"{config['model']} cannot be pre-trained here. Use VQRec, VQRecPlus or RecGURU.")
    for key in ("item_index", "refit"):
        if config[key]:
            raise SettingsError(f"{key} belongs to a run on one data set. Leave it out of pre-training.")
    if config["ranker"]:
        logger.warning("The setting ranker is ignored in pre-training. A run with --pretrained fits its own.")

    with _process_group(config["device"]), ExitStack() as stack:
        rank, processes = process_rank()
        folder = stack.enter_context(run_folder(config, datasets=names)) if rank == 0 else None
        if not folder:
            logging.disable(logging.WARNING)
            stack.callback(logging.disable, logging.NOTSET)
        config["output"], config["checkpoint_dir"] = from_first_process((config["output"], config["checkpoint_dir"]))
        keep_text_pooling(config)

        domains = [Config(model, name, files, settings, quiet=True) for name in names]
        for domain in domains:
            domain["text_pooling"] = config["text_pooling"]
        dataset = DomainsDataset(config, [*map(TextDataset, domains)])
        facts: dict[str, Any] = {"dataset": dataset.describe()}
        logger.info(
            "{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**facts["dataset"])
        )
        valid, test = (_loaders(dataset, stage) for stage in (Stage.VALID, Stage.TEST))
        if folder:
            folder.check_same_data(facts["dataset"]["fingerprint"], input_digest(dataset))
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
        if folder:
            run = Run(folder.path, describe_training(config, trainer, started, processes=processes, **facts))
            folder.publish(folder_content(config, trainer.model, dataset), run.result)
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
