"""The data set of the text models: each item also has a vector and a code."""

import copy
import logging
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from recbole_vq.codes.behaviour import behaviour_codes, behaviour_vectors, codes_with_text
from recbole_vq.codes.languages import encoder_for, warn_of_other_script
from recbole_vq.codes.precomputed import read_index, read_vectors
from recbole_vq.codes.quantiser import RESIDUAL, Quantiser, code_statistics, fit_quantiser
from recbole_vq.codes.tables import read_code_table
from recbole_vq.codes.text import TextEncoder
from recbole_vq.codes.words import fit_lexicon, word_codes
from recbole_vq.errors import DataError, SettingsError
from recbole_vq.plugin.data.dataset import InteractionDataset
from recbole_vq.plugin.data.item_text import item_texts
from recbole_vq.plugin.data.split import Stage
from recbole_vq.store.content import ModelFolder
from recbole_vq.store.folder import read_folder, read_info

logger = logging.getLogger(__name__)


class ItemCodes(NamedTuple):
    """codes: [items, D] of uint8, without RecBole's padding. Any positions of a `lexicon` follow the quantiser's."""

    quantiser: Quantiser
    codes: np.ndarray
    lexicon: np.ndarray | None = None


class TextDataset(InteractionDataset):
    def _get_preset(self) -> None:
        super()._get_preset()
        # Shared with this data set's parts, which are shallow copies.
        self._codes: dict[bytes, ItemCodes] = {}

    @cached_property
    def pretrained(self) -> ModelFolder | None:
        return read_folder(Path(self.config["pretrained"])) if self.config["pretrained"] else None

    @cached_property
    def text_encoder(self) -> TextEncoder | None:
        """None where the vectors or codes are precomputed."""
        config = self.config
        if config["item_vectors"] or config["item_index"] or self._has_given_codes:
            return None
        if not config["pretrained"]:
            if not config["text_encoder"]:
                raise SettingsError(f"{config['model']} reads item text. Name a text_encoder, or pass --item_vectors.")
            if config.is_unset("text_encoder"):
                domains = getattr(self, "domains", [self])
                texts = [text for domain in domains for text in item_texts(domain, required=False)]
                name = encoder_for(config.defaults["text_encoder"], texts)
                # The model folder records `settings`.
                config["text_encoder"] = config.settings["text_encoder"] = name
            options = {"pooling": config["text_pooling"], "max_tokens": config["text_max_tokens"]}
            return TextEncoder.resolve(config["text_encoder"], **options)
        if stored := read_info(Path(config["pretrained"]))["text_encoder"]:
            return TextEncoder(**stored)
        raise SettingsError(
            f"{config['pretrained']} was trained on precomputed vectors. Pass this catalogue's as --item_vectors."
        )

    @property
    def _has_given_codes(self) -> bool:
        """A comparison hands its settings to every model, and those that are not on codes ignore this one."""
        return bool(self.config["item_codes"]) and "item_codes" in self.config.profile.declared

    @property
    def codes_from(self) -> str:
        """The setting, or what it stands for in this data set where it is left open."""
        config = self.config
        given = [key for key in ("item_codes", "item_index", "pretrained") if config[key]]
        needs_text = given or hasattr(self, "domains")
        if not config["codes_from"]:
            return "text" if needs_text or self._has_vectors else "behaviour"
        if needs_text and config["codes_from"] != "text":
            rival = f"--{given[0]}" if given else "pre-training"
            raise SettingsError(
                f"codes_from={config['codes_from']} makes codes from this log, which does not go with {rival}. "
                "Leave the setting out."
            )
        return config["codes_from"]

    @property
    def _has_vectors(self) -> bool:
        return bool(self.config["item_vectors"]) or any(item_texts(self, required=False))

    @property
    def reads_vectors(self) -> bool:
        """Whether a file of vectors is among its inputs."""
        return bool(self.config["item_vectors"])

    def under(self, config: Any) -> Self:
        """The same rows and split, with the encoder and the codes that `config` asks for."""
        other = copy.copy(self)
        other.config = config
        other._codes = {}
        for cached in ("pretrained", "text_encoder"):
            other.__dict__.pop(cached, None)
        return other

    def item_vectors(self) -> np.ndarray:
        """[items, width] of float32, without RecBole's padding."""
        if self.config["item_vectors"]:
            return self._precomputed_vectors()
        texts = item_texts(self, required=True)
        assert self.text_encoder
        warn_of_other_script(self.text_encoder.name, texts)
        texts = [text or token for text, token in zip(texts, self.tokens(self.iid_field), strict=True)]
        return self.text_encoder.encode(texts, device=str(self.config["device"]))

    def item_codes(self) -> ItemCodes:
        """Every item's code, from a quantiser that is fitted on the items seen in training."""
        seen = self.split.item_counts()[1:] > 0
        if seen.tobytes() not in self._codes:
            quantiser, codes, lexicon = self._made_codes(seen)
            if self.config["random_codes"]:
                codes = np.random.default_rng(self.config["seed"]).permutation(codes)
            statistics = code_statistics(codes)
            of_words = "" if lexicon is None else f" and {len(lexicon)} of words"
            logger.info(
                f"Codes: {len(quantiser.centroids)} positions of {quantiser.centroids.shape[1]} centroids{of_words}, "
                f"usage entropy {statistics['usage_entropy_bits']} bits, "
                f"{statistics['colliding_items']} items share a code"
            )
            self._codes[seen.tobytes()] = ItemCodes(quantiser, codes, lexicon)
        return self._codes[seen.tobytes()]

    def use_quantiser_of(self, other: Self) -> None:
        """Take the codes of the same items under another split. The words are chosen anew, from this one's rows."""
        seen = self.split.item_counts()[1:] > 0
        taken = other.item_codes()
        if taken.lexicon is not None and not self.config["random_codes"]:
            quantised = taken.codes[:, : len(taken.quantiser.centroids)]
            taken = self._with_words(ItemCodes(taken.quantiser, quantised), seen)
        self._codes[seen.tobytes()] = taken

    def _made_codes(self, seen: np.ndarray) -> ItemCodes:
        if self.codes_from != "text":
            return ItemCodes(*self._behaviour_codes())
        if self._has_given_codes:
            return self._given_codes()
        if self.config["item_index"]:
            return self._indexed_codes()
        return self._with_words(self._fitted_codes(seen), seen)

    def _with_words(self, quantised: ItemCodes, seen: np.ndarray) -> ItemCodes:
        """A model on precomputed vectors gets none, since it must be able to add an item from its vector alone."""
        config = self.config
        if not ("word_positions" in config.profile.declared and config["word_positions"] and self.text_encoder):
            return quantised
        texts = self.items().texts
        if self.pretrained and config["reuse_quantiser"]:
            lexicon = self.pretrained.arrays["quantiser"]["lexicon"]
        else:
            counts = self.split.item_counts()[1:]
            lexicon = fit_lexicon([*compress(texts, seen)], counts[seen], config["word_positions"])
        if not len(lexicon):
            return quantised
        return ItemCodes(quantised.quantiser, np.hstack([quantised.codes, word_codes(lexicon, texts)]), lexicon)

    def _fitted_codes(self, seen: np.ndarray) -> ItemCodes:
        config = self.config
        # Data sets that are pre-trained on together share a quantiser, so they must not each choose an encoder.
        for domain in getattr(self, "domains", ()):
            domain.text_encoder = self.text_encoder
        source = self._source_quantiser()
        vectors = self.item_vectors()
        if source and len(source.transform) != vectors.shape[1]:
            raise SettingsError(
                f"item_vectors has width {vectors.shape[1]}, and {config['pretrained']} was trained on width "
                f"{len(source.transform)}. Use vectors from the same encoder."
            )
        if source and config["reuse_quantiser"]:
            return ItemCodes(source, source.encode(vectors))
        options: dict[str, Any] = {"whitening": config["whitening"], "seed": config["seed"]}
        options["space"] = source if config["keep_rotation"] else None
        quantiser = fit_quantiser(
            vectors[seen], kind=config["quantiser"], positions=config["code_positions"], **options
        )
        return ItemCodes(quantiser, quantiser.encode(vectors))

    def _behaviour_codes(self) -> tuple[Quantiser, np.ndarray]:
        """From the training rows alone."""
        config = self.config
        had = self.split.matrix(self.split.stages == Stage.TRAIN)[:, 1:]
        behaviour = behaviour_vectors(had, config["behaviour_width"], config["seed"])
        keeps_text = self.codes_from == "both"
        positions = config["code_positions"]
        fit = partial(fit_quantiser, kind=config["quantiser"], positions=positions, whitening=0.0, seed=config["seed"])
        if not (keeps_text or self._has_vectors):
            logger.info("The items have no text, so their codes come from who had what.")
            return behaviour_codes(behaviour, fit)
        texts = self.item_vectors()
        return codes_with_text(behaviour, texts, fit, whitening=config["whitening"], keeps_text=keeps_text)

    def _source_quantiser(self) -> Quantiser | None:
        """That of the pre-trained model, if there is one."""
        if not self.pretrained:
            return None
        config = self.config
        source = Quantiser.from_tensors(self.pretrained.arrays["quantiser"])
        if source.is_of_behaviour or not source.width:
            origin = "codes from behaviour" if source.is_of_behaviour else "--item_codes"
            raise SettingsError(
                f"{config['pretrained']} was trained on {origin}, which mean nothing for other items. Leave "
                "--pretrained out."
            )
        if len(source.centroids) > 1 and source.is_residual != (config["quantiser"] == RESIDUAL):
            raise SettingsError(
                f"The positions of {config['pretrained']} are not those of quantiser={config['quantiser']}: only "
                f"{RESIDUAL} has levels, where the others have sub-spaces. Leave the setting out."
            )
        return source

    def _given_codes(self) -> ItemCodes:
        config = self.config
        if hasattr(self, "domains"):
            raise SettingsError("item_codes belongs to a run on one data set. Leave it out of pre-training.")
        for rival in ("item_index", "pretrained"):
            if config[rival]:
                raise SettingsError(f"item_codes and {rival} both say what an item's code means. Leave one out.")
        path = self._beside_data(config["item_codes"])
        table = read_code_table(path)
        items = self.tokens(self.iid_field)
        rows = table.rows_of(items, self.listed_items() if self.atomic_file("item").is_file() else None, path)
        if (is_lacking := rows < 0).any():
            spelling = f" Its ids look like {table.ids[0]!r}." if table.ids and is_lacking.all() else ""
            raise DataError(
                f"{path} has no code for {is_lacking.sum():,} of the {len(items):,} items, such as "
                f"{items[is_lacking.argmax()]!r}.{spelling} Give every item one, under the id that the events have."
            )
        logger.info(f"Codes come from {path}, and no text or vector is read")
        return ItemCodes(Quantiser.unknown(table.codes.shape[1]), table.codes[rows])

    def _precomputed_vectors(self) -> np.ndarray:
        """A `.npy` follows the rows of the `.item` file. Without one, and in a `.feat1CLS`, an id is a row number."""
        path = self._beside_data(self.config["item_vectors"])
        vectors, tokens = read_vectors(path), self.tokens(self.iid_field)
        listed = self.listed_items() if path.suffix.lower() == ".npy" else None
        if listed is None:
            rows = self._integer_ids(path)
            rows[rows >= len(vectors)] = -1
        elif len(listed) == len(vectors):
            rows = listed.get_indexer(tokens)
        else:
            raise DataError(
                f"{path} has {len(vectors)} rows, and {self.dataset_name} lists {len(listed)} items. "
                "Save one row per item, in the order of its .item file."
            )
        if (rows < 0).any():
            raise DataError(f"{path} has no row for the item {tokens[rows.argmin()]!r}. Add a vector for every item.")
        chosen = np.asarray(vectors[rows], dtype=np.float32)
        if not (finite := np.isfinite(chosen).all(1)).all():
            raise DataError(f"{path}, row {rows[finite.argmin()]}: holds NaN or infinity. Compute that vector again.")
        return chosen

    def _indexed_codes(self) -> ItemCodes:
        """The authors' index holds all items, or those of their training file, by rising id."""
        path = self._beside_data(self.config["item_index"])
        quantiser, stored = read_index(path)
        ids, split = self._integer_ids(path), self.split
        held = np.arange(len(ids))
        if len(stored) != len(ids):
            trained = (split.stages == Stage.TRAIN) & (split.known_before(Stage.VALID_CONTEXT)[split.users] > 1)
            held = np.unique(split.items[trained]) - 1
        if len(stored) != len(held):
            raise DataError(
                f"{path} holds {len(stored)} items, and {self.dataset_name} has {len(ids)}, {len(held)} of them in "
                "training sequences. Use the split that the index was built for, or --item_vectors alone."
            )
        if self.config["item_vectors"]:
            codes = quantiser.encode(self._precomputed_vectors())
        else:
            # Residuals centre on zero, so the smallest centroids describe an average item.
            codes = np.tile(np.square(quantiser.centroids).sum(2).argmin(1).astype(np.uint8), (len(ids), 1))
            if len(held) < len(ids):
                logger.warning(
                    f"{path} lacks {len(ids) - len(held)} items, which get an average item's code. "
                    "Pass --item_vectors as well to give them their own."
                )
        codes[held[np.argsort(ids[held])]] = stored
        return ItemCodes(quantiser, codes)

    def _integer_ids(self, path: Path) -> np.ndarray:
        tokens = self.tokens(self.iid_field)
        if other := next((token for token in tokens if not (token.isdecimal() and len(token) < 19)), None):
            raise DataError(
                f"{path} is matched to items by number, and the id {other!r} is not one. Use a .npy file whose rows "
                f"follow those of the .item file of {self.dataset_name}."
            )
        return np.array([*map(int, tokens)])

    def _beside_data(self, name: str) -> Path:
        """A file in the data set's folder may be named alone, and `{dataset}` stands for the data set's name."""
        name = name.replace("{dataset}", self.dataset_name)
        return inside if (inside := Path(self.dataset_path, name)).is_file() else Path(name)
