"""Choosing a text encoder that can read the catalogue's script."""

import logging
import unicodedata
from collections.abc import Sequence

logger = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_ONLY = ("all-MiniLM-L6-v2", "bert-base-uncased")
_TEXTS, _CHARACTERS = 500, 200


def encoder_for(default: str, texts: Sequence[str]) -> str:
    """The encoder for a user who named none: `default`, unless that cannot read most of `texts`."""
    if not _cannot_read(default, texts):
        return default
    logger.info("Most of the item text is not in Latin letters, so it is encoded with %s", MULTILINGUAL)
    return MULTILINGUAL


def warn_of_other_script(encoder: str, texts: Sequence[str]) -> None:
    if _cannot_read(encoder, texts):
        logger.warning(
            f"Most letters in the item text are not Latin, and {encoder} is trained on English. "
            f"Pass --text_encoder={MULTILINGUAL}."
        )


def _cannot_read(encoder: str, texts: Sequence[str]) -> bool:
    """An English encoder cuts other scripts into single letters or unknown tokens, and fails without a sign."""
    if not encoder.endswith(_ENGLISH_ONLY):
        return False
    sample = "".join(text[:_CHARACTERS] for text in texts[:: 1 + len(texts) // _TEXTS])
    letters = [character for character in sample if character.isalpha()]
    others = sum("LATIN" not in unicodedata.name(letter, "") for letter in letters)
    return 2 * others > len(letters)
