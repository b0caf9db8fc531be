"""Noticing a catalogue that a default text encoder cannot read."""

import logging
import unicodedata
from collections.abc import Sequence

logger = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_ONLY = ("all-MiniLM-L6-v2", "bert-base-uncased")
_TEXTS, _CHARACTERS = 500, 200


def warn_of_other_script(encoder: str, texts: Sequence[str]) -> None:
    """An English encoder cuts other scripts into single letters or unknown tokens, and fails without a sign."""
    if not encoder.endswith(_ENGLISH_ONLY):
        return
    sample = "".join(text[:_CHARACTERS] for text in texts[:: 1 + len(texts) // _TEXTS])
    letters = [character for character in sample if character.isalpha()]
    others = sum("LATIN" not in unicodedata.name(letter, "") for letter in letters)
    if 2 * others > len(letters):
        logger.warning(
            f"{others / len(letters):.0%} of the letters in the item text are not Latin, and {encoder} is trained on "
            f"English. Pass --text_encoder={MULTILINGUAL}."
        )
