"""Pre-training one model on several data sets."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
from recbole_vq.experiment.ranker_pretraining import pretrain_ranker
from recbole_vq.experiment.result import Run, describe_protocol, describe_training
from recbole_vq.experiment.run import train
from recbole_vq.experiment.run_folder import run_folder
from recbole_vq.models.vqrec import VQRec
from recbole_vq.settings import merge, read_settings
from recbole_vq.training.pretraining import PretrainingTrainer
from recbole_vq.training.processes import process_count, shared_job
from recbole_vq.training.sharing import require_shareable

logger = logging.getLogger(__name__)


@shared_job
def pretrain(
    model: str | type | None = None,
    *,
    datasets: Sequence[str] = (),
    config_files: str | Path | Sequence[str | Path] = (),
    **settings: Any,
) -> Run:
    """Pre-train one model on several data sets. Launch with torchrun to share the work.

    Args:
        model: VQRec or VQRecPlus with item codes, RecGURU, or VQRank, of which the ranker alone is pre-trained.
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
    if config["ranker"]:
        return pretrain_ranker(config, names)
    if not issubclass(config.model_class, VQRec) or config["item_embedding"] == "ids":
        raise SettingsError(f"{config['model']} cannot be pre-trained here. Use VQRank, VQRec, VQRecPlus or RecGURU.")
    for key in ("item_index", "refit"):
        if config[key]:
            raise SettingsError(f"{key} belongs to a run on one data set. Leave it out of pre-training.")

    require_shareable(config)
    with run_folder(config, datasets=names) as folder:
        domains = [Config(model, name, files, settings, quiet=True) for name in names]
        dataset = DomainsDataset(config, [*map(TextDataset, domains)])
        facts: dict[str, Any] = {"dataset": dataset.describe()}
        logger.info(
            "{name}: {users:,} users, {items:,} items, {interactions:,} interactions".format(**facts["dataset"])
        )
        valid, test = (_loaders(dataset, stage) for stage in (Stage.VALID, Stage.TEST))
        folder.check_same_data(facts["dataset"]["fingerprint"], input_digest(dataset))

        train_data = PackedLoader(config, dataset)
        trainer = fit_model(config, train_data, valid, trainer_class=PretrainingTrainer)
        assert isinstance(trainer, PretrainingTrainer)
        for phase, loaders in (("valid", valid), ("test", test)):
            facts[phase] = trainer.evaluate(loaders, load_best_model=False) if loaders else {}
            facts[f"{phase}_by_domain"] = trainer.by_domain if loaders else {}
        facts["protocol"] = next((describe_protocol(loader) for loader in (test or valid).values()), {})
        facts["seconds"] = {"train": trainer.seconds}
        result = describe_training(config, trainer, started, processes=process_count(), **facts)
        folder.publish(folder_content(config, trainer.model, dataset), result)
    return Run(folder.path, result)


def _loaders(dataset: DomainsDataset, stage: Stage) -> dict[int, RankingLoader]:
    sample = dataset.config["valid_users"] or 2000
    loaders = (RankingLoader(domain.config, domain, stage, sample=sample) for domain in dataset.domains)
    return {int(offset): loader for offset, loader in zip(dataset.item_offsets, loaders, strict=False) if loader}
