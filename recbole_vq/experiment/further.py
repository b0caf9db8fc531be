"""More epochs for the model in a folder, on all the events that the folder now holds."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from recbole.utils import init_seed

from recbole_vq.config import OUR_MODELS, Config, library_class
from recbole_vq.data.preparation import training_loader
from recbole_vq.data.stored_dataset import StoredDataset
from recbole_vq.errors import ModelFolderError, SettingsError
from recbole_vq.experiment.yardsticks import rule_settings
from recbole_vq.families.counts.ease import SparseEASE
from recbole_vq.families.materials import Arrays, Materials
from recbole_vq.families.registry import family_of
from recbole_vq.schema.settings import Role
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import change_folder, read_folder
from recbole_vq.store.log import EventLog
from recbole_vq.training.processes import refuse_several
from recbole_vq.training.selection import get_trainer

logger = logging.getLogger(__name__)

# These say where the weights began, and they are now in the folder.
_OF_THE_START = ("model", "pretrained", "item_vectors", "item_index", "epochs")


def train_further(folder: str | Path, epochs: int) -> None:
    """Go on training the model in a folder, which takes events and answers requests meanwhile.

    Args:
        folder: A model folder. Its ranker's network stays as it is.
        epochs: Passes over all its events. Nothing is held out, so there is no new score.
    """
    if type(epochs) is not int or epochs < 1:
        raise SettingsError(f"epochs cannot be {epochs!r}. Use a whole number from 1 up.")
    refuse_several("Training further")
    before = read_folder(Path(folder))
    info = before.info
    if "sample" in info["dataset"]:
        raise SettingsError(
            f"This model was trained on a sample of a large log, and more epochs would read all of it. Fit it again "
            f"instead: recbole-vq fit {folder}"
        )
    log = EventLog(before.events, len(before.user_ids), len(before.items))
    arrays = dict(before.arrays)
    if info["model"] not in OUR_MODELS:
        raise SettingsError(f"A folder imports no code, so it cannot train your class {info['model']}. Train again.")
    if hasattr(library_class(info["model"]), "load_stored"):
        arrays |= _trained(before, epochs)
    elif "ease" not in arrays:
        logger.info(f"{info['model']} only counts, so it is current without training.")
        return
    if "ease" in arrays:
        logger.info("Fitting SparseEASE's weights again")
        arrays |= SparseEASE.fit(log, rule_settings() | info["settings"])
    materials = Materials(info["kind"], info["model"], info["settings"], arrays, before.items, before.tie_order, log)
    derived = family_of(materials.family).with_derived(materials)

    def with_new_weights(now: ModelFolder) -> ModelFolder:
        if not _continues(now, before):
            raise ModelFolderError(f"The model in {folder} was changed while it trained. Run the command again.")
        return replace(now, arrays=derived)

    change_folder(Path(folder), with_new_weights)


def _trained(content: ModelFolder, epochs: int) -> Arrays:
    with TemporaryDirectory() as scratch:
        config = _config(content, epochs, scratch)
        loader = training_loader(config, StoredDataset(config, content))
        dataset = loader.dataset
        init_seed(config["seed"], config["reproducibility"])
        model = config.model_class(config, dataset)
        model.load_stored(content.arrays, np.arange(dataset.item_num - 1), np.arange(dataset.user_num - 1))
        get_trainer(config)(config, model).fit(loader, saved=False)
    arrays = dict(model.stored_arrays())
    counts, earlier = dataset.split.item_counts()[1:], content.arrays["items"]
    # An added item that nobody has had yet keeps the count that it was credited with.
    credited = np.zeros_like(counts)
    credited[: len(earlier["training_counts"])] = earlier["training_counts"]
    arrays["items"] = {**arrays["items"], "training_counts": np.where(counts > 0, counts, credited)}
    if "quantiser" in arrays and "encoded" in earlier:
        arrays["items"] = {**arrays["items"], "encoded": earlier["encoded"]}
    if "users" in arrays:
        counts = np.bincount(dataset.split.users, minlength=dataset.user_num)[1:].astype(np.int32)
        arrays["users"] = {**arrays["users"], "event_counts": counts, "encoded": counts > 0}
    return arrays


def _config(content: ModelFolder, epochs: int, scratch: str) -> Config:
    kind, stored = library_class(content.info["model"]), content.info["settings"]
    blank = Config(kind, quiet=True)
    own = {key for key in blank.profile.reads if blank.role_of(key) == Role.MODEL} - {*_OF_THE_START}
    settings = {key: stored[key] for key in own & stored.keys()} | {"epochs": epochs, "checkpoint_dir": scratch}
    return Config(kind, content.info["dataset"]["name"], [settings], quiet=True)


def _continues(now: ModelFolder, before: ModelFolder) -> bool:
    """Whether only events, and users and items without a code, have come since."""
    users, items = now.user_ids[: len(before.user_ids)], now.items.ids[: len(before.items)]
    if (users, items, now.info) != (before.user_ids, before.items.ids, before.info):
        return False
    pairs = ((array, now.arrays[part].get(name)) for part, own in before.arrays.items() for name, array in own.items())
    return all(later is not None and np.array_equal(array, later) for array, later in pairs)
