import logging
import shutil

import numpy as np
import pytest
import torch
import transformers
from planted import MINILM

from recbole_vq import SettingsError
from recbole_vq.codes import text
from recbole_vq.codes.text import TextEncoder

TITLES = ["a red kettle", "Stainless steel milk frother, with a stand and two whisks", "小米 手机"]


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RECBOLE_VQ_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def parts():
    return transformers.AutoTokenizer.from_pretrained(MINILM), transformers.AutoModel.from_pretrained(MINILM)


@pytest.mark.parametrize(("asked", "pooling"), [("auto", "mean"), ("cls", "cls")])
def test_batched_vectors_equal_those_of_each_text_alone(parts, asked, pooling):
    tokenizer, model = parts
    with torch.no_grad():
        states = [model(**tokenizer(title, return_tensors="pt")).last_hidden_state[0] for title in TITLES]
    expected = torch.stack([state[0] if pooling == "cls" else state.mean(0) for state in states])
    np.testing.assert_allclose(TextEncoder.resolve(MINILM, pooling=asked).encode(TITLES), expected, atol=1e-4)


def test_changing_one_title_encodes_one_title_and_a_warm_cache_needs_no_model(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "recbole_vq")
    first = TextEncoder.resolve(MINILM).encode(TITLES)
    TextEncoder.resolve(MINILM).encode(["a blue kettle", *TITLES[1:]])
    assert "2 cached, 1 to encode" in caplog.text
    monkeypatch.setattr(TextEncoder, "_load", None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    np.testing.assert_array_equal(TextEncoder.resolve(MINILM).encode(TITLES), first)


def test_an_interrupted_run_keeps_its_progress(caplog, monkeypatch):
    encoder = TextEncoder.resolve(MINILM)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(text, "_TOKENS_PER_BATCH", 1)
        patch.setattr(text.tqdm, "update", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        encoder.encode(TITLES)
    caplog.set_level(logging.INFO, "recbole_vq")
    encoder.encode(TITLES)
    assert "1 cached, 2 to encode" in caplog.text


def test_an_unusable_cache_costs_a_warning(tmp_path, caplog):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert TextEncoder.resolve(MINILM, pooling="mean").encode(TITLES).shape == (3, 384)
    assert caplog.text.count("RECBOLE_VQ_CACHE") == 1


def test_a_folder_is_an_encoder_until_it_changes(parts, tmp_path):
    for part in parts:
        part.save_pretrained(tmp_path / "encoder")
    encoder = TextEncoder.resolve("encoder")
    assert encoder.pooling == "cls"
    np.testing.assert_allclose(
        encoder.encode(TITLES), TextEncoder.resolve(MINILM, pooling="cls").encode(TITLES), atol=1e-5
    )
    shutil.copy(tmp_path / "encoder" / "config.json", tmp_path / "encoder" / "other.json")
    with pytest.raises(SettingsError, match="has changed"):
        encoder.encode(["a new title"])


def test_an_unreachable_model_names_the_remedies(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SettingsError, match="(?s)nobody/nothing.*--text_encoder.*--item_vectors"):
        TextEncoder.resolve("nobody/nothing")
