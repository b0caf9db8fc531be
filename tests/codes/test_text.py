import hashlib
import json
import logging
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from planted import MINILM
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer

from recbole_vq import SettingsError
from recbole_vq.codes import cache, encoder_models, text
from recbole_vq.codes.encoder_files import EncoderFiles
from recbole_vq.codes.text import TextEncoder

TITLES = ["a red kettle", "Stainless steel milk frother, with a stand and two whisks", "小米 手机"]


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RECBOLE_VQ_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def parts():
    return transformers.AutoTokenizer.from_pretrained(MINILM), transformers.AutoModel.from_pretrained(MINILM)


@pytest.fixture
def tiny(parts):
    """Saves a small network with random weights to a folder, and returns it."""

    def save(folder, kind="BertModel", tokenizer=parts[0]):
        sizes = {"vocab_size": len(tokenizer), "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        network = getattr(transformers, kind)
        network = network(network.config_class(**sizes)).eval()
        for part in (tokenizer, network):
            part.save_pretrained(folder)
        return network

    return save


def write_json(path, value):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(value))


def declare_steps(folder):
    """Last-token pooling, a dense layer and unit length, after a prompt and at most 8 tokens. Returns the layer."""
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense", "Normalize": "3_Normalize"}
    steps = [
        {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()
    ]
    write_json(f"{folder}/modules.json", steps)
    write_json(f"{folder}/sentence_bert_config.json", {"max_seq_length": 8})
    write_json(f"{folder}/config_sentence_transformers.json", {"prompts": {"p": "item: "}, "default_prompt_name": "p"})
    pooling = {"word_embedding_dimension": 8, "pooling_mode_mean_tokens": False, "pooling_mode_lasttoken": True}
    write_json(f"{folder}/1_Pooling/config.json", pooling)
    activation = "torch.nn.modules.activation.Tanh"
    write_json(
        f"{folder}/2_Dense/config.json", {"in_features": 8, "out_features": 4, "activation_function": activation}
    )
    dense = torch.nn.Linear(8, 4)
    save_file(
        {f"linear.{key}": value for key, value in dense.state_dict().items()}, f"{folder}/2_Dense/model.safetensors"
    )
    return dense


@torch.no_grad()
def states_of(network, tokenizer, texts, **options):
    return [network(**tokenizer(each, return_tensors="pt", **options)).last_hidden_state[0] for each in texts]


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_batched_vectors_equal_those_of_each_text_alone(parts, pooling):
    tokenizer, model = parts
    states = states_of(model, tokenizer, TITLES)
    expected = torch.stack([state[0] if pooling == "cls" else state.mean(0) for state in states])
    np.testing.assert_allclose(TextEncoder.resolve(MINILM, pooling=pooling).encode(TITLES), expected, atol=1e-4)


def test_a_sentence_encoder_gives_what_its_own_library_does():
    texts = [*TITLES, "a tent " * 150 + "a violin " * 100]
    expected = SentenceTransformer(MINILM, device="cpu").encode(texts)
    np.testing.assert_allclose(TextEncoder.resolve(MINILM).encode(texts), expected, atol=1e-5)
    np.testing.assert_allclose(*TextEncoder.resolve(MINILM, max_tokens=4).encode(["a red cup", "a red car"]), atol=1e-6)


def test_every_declared_step_is_taken_and_the_random_state_is_left_alone(parts, tiny):
    network, dense = tiny("encoder"), declare_steps("encoder")
    states = states_of(network, parts[0], [f"item: {title}" for title in TITLES], truncation=True, max_length=8)
    expected = torch.nn.functional.normalize(dense(torch.stack([state[-1] for state in states])).tanh()).detach()
    before = torch.get_rng_state()
    np.testing.assert_allclose(TextEncoder.resolve("encoder").encode(TITLES), expected, atol=1e-5)
    assert torch.equal(torch.get_rng_state(), before)

    revision = TextEncoder.resolve("encoder").revision
    declare_steps("encoder")
    assert TextEncoder.resolve("encoder").revision != revision


@pytest.mark.parametrize("kind", ["GPT2Model", "T5EncoderModel"])
def test_a_network_with_no_cls_token_is_averaged(tiny, kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM, model_input_names=["input_ids", "attention_mask"])
    words = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer, eos_token="[SEP]", model_input_names=tokenizer.model_input_names
    )
    expected = torch.stack([state.mean(0) for state in states_of(tiny("encoder", kind, words), tokenizer, TITLES)])
    np.testing.assert_allclose(TextEncoder.resolve("encoder").encode(TITLES), expected, atol=1e-5)


@pytest.mark.parametrize("sentence", [False, True])
@pytest.mark.parametrize("lacking", ["pooler", "encoder.layer.0.output", "tokenizer"])
def test_an_encoder_that_lacks_a_part_it_needs_is_refused(tiny, sentence, lacking):
    tiny("encoder")
    if sentence:
        declare_steps("encoder")
    weights = {
        key: value.clone() for key, value in load_file("encoder/model.safetensors").items() if lacking not in key
    }
    save_file(weights, "encoder/model.safetensors", {"format": "pt"})
    for path in (
        [*Path("encoder").glob("tokenizer*"), *Path("encoder").glob("vocab*")] if lacking == "tokenizer" else ()
    ):
        path.unlink()
    if lacking == "pooler":
        assert len(np.unique(TextEncoder.resolve("encoder").encode(TITLES), axis=0)) == 3
        return
    with pytest.raises(SettingsError, match="Cannot load" if lacking == "tokenizer" else f"lacks 4 .* {lacking}"):
        TextEncoder.resolve("encoder").encode(TITLES)


def test_an_encoders_own_code_is_not_run(tiny):
    tiny("encoder")
    Path("encoder/own.py").write_text("open('ran', 'w').close()")
    write_json("encoder/modules.json", [{"name": "0", "path": "", "type": "own.Step"}])
    with pytest.raises(SettingsError, match="own.Step, which is never run"):
        TextEncoder.resolve("encoder").encode(TITLES)
    assert not Path("ran").exists()


@pytest.mark.parametrize("pooling", ["auto", "mean"])
def test_a_downloaded_encoder_loads_once_and_never_asks_the_network(monkeypatch, pooling):
    expected = TextEncoder.resolve(MINILM, pooling=pooling).encode(TITLES)
    monkeypatch.setenv("RECBOLE_VQ_CACHE", "another")
    text._loaded.cache_clear()
    calls, load = [], encoder_models.load_encoder
    monkeypatch.setattr(encoder_models, "load_encoder", lambda *values: calls.append("load") or load(*values))
    for name in ("socket.getaddrinfo", "socket.socket.connect", "socket.socket.send"):
        monkeypatch.setattr(name, lambda *_, **__: calls.append("network") or pytest.fail("asked the network"))
    with ThreadPoolExecutor(3) as pool:
        vectors = [*pool.map(lambda title: TextEncoder.resolve(MINILM, pooling=pooling).encode([title])[0], TITLES)]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert calls == ["load"]


def test_changing_one_title_encodes_one_title_and_a_warm_cache_needs_no_model(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "recbole_vq")
    first = TextEncoder.resolve(MINILM).encode(TITLES)
    TextEncoder.resolve(MINILM).encode(["a blue kettle", *TITLES[1:]])
    assert "2 cached, 1 to encode" in caplog.text
    monkeypatch.setattr(text, "_loaded", None)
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


def test_a_locked_cache_is_waited_for_once_and_used_again_when_free(monkeypatch, caplog):
    waits, connect = [], sqlite3.connect
    cache.Cache().put({b"old": b"0"})
    with closing(connect(cache.Cache().path)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(sqlite3, "connect", lambda path, timeout: waits.append(timeout) or connect(path, timeout=0))
        for _ in range(3):
            cache.Cache().put({b"new": b"1"})
            assert cache.Cache().get_one(b"old") is None
    assert waits == [10, 0, 0, 0, 0, 0]
    assert caplog.text.count("RECBOLE_VQ_CACHE") == 1
    cache.Cache().put({b"new": b"1"})
    assert (cache.Cache().get_one(b"new"), waits[-1]) == (b"1", 10)


def test_a_tilde_is_the_home_folder_and_never_a_folders_name(tiny, tmp_path, monkeypatch, caplog):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    tiny("home/encoder")
    monkeypatch.setenv("RECBOLE_VQ_CACHE", "~/cache")
    TextEncoder.resolve("~/encoder").encode(TITLES)
    assert Path("home/cache/cache.sqlite").is_file()
    monkeypatch.setattr("os.path.expanduser", str)
    cache.Cache().put({b"key": b"value"})
    assert "no home folder" in caplog.text
    assert not Path("~").exists()


@pytest.mark.parametrize("littered_before", [False, True])
def test_a_folder_keeps_its_stored_revision_whatever_finder_leaves_in_it(tiny, littered_before):
    tiny("encoder")
    declare_steps("encoder")
    Path("encoder", ".DS_Store" if littered_before else ".gitattributes").write_text("view")
    files = [path for path in sorted(Path("encoder").iterdir()) if path.is_file()]
    revision = cache.content_key(*(hashlib.sha256(path.read_bytes()).digest() for path in files)).hex()
    fresh = TextEncoder.resolve("encoder")
    Path("encoder/.DS_Store").write_text("view")
    Path("encoder/2_Dense/.DS_Store").write_text("view")
    assert TextEncoder("encoder", revision, "mean", 512).encode(TITLES).shape == (3, 8)
    assert fresh.encode(TITLES).shape == (3, 4)


def test_a_folder_is_an_encoder_until_it_changes(parts, tmp_path):
    for part in parts:
        part.save_pretrained(tmp_path / "encoder")
    encoder = TextEncoder.resolve("encoder")
    assert encoder.pooling == "cls"
    np.testing.assert_allclose(
        encoder.encode(TITLES), TextEncoder.resolve(MINILM, pooling="cls").encode(TITLES), atol=1e-5
    )
    shutil.copy(tmp_path / "encoder" / "config.json", tmp_path / "encoder" / "other.json")
    text._loaded.cache_clear()
    with pytest.raises(SettingsError, match="has changed"):
        encoder.encode(["a new title"])


def test_an_unreachable_model_names_the_remedies(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SettingsError, match="(?s)nobody/nothing.*--text_encoder.*--item_vectors"):
        TextEncoder.resolve("nobody/nothing")


def test_a_404_is_remembered_only_where_the_hub_shows_the_revision(monkeypatch):
    missing = OSError("Not Found")
    missing.response = SimpleNamespace(status_code=404)
    download = Mock(side_effect=missing)
    metadata = Mock(side_effect=missing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", metadata)
    files = EncoderFiles("somebody/private", "0" * 40)
    with pytest.raises(OSError, match="HF_TOKEN"):
        files.find("modules.json")

    download.side_effect = ["downloaded.json", missing]
    metadata.side_effect = None
    assert files.find("modules.json") == Path("downloaded.json")
    assert files.find("other.json") is None
    assert files.find("other.json") is None
    assert download.call_count == 3


def test_a_folder_that_has_moved_is_not_looked_for_on_the_hub(tiny, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    tiny("encoder")
    encoder = TextEncoder.resolve("encoder")
    Path("encoder").rename("moved")
    with pytest.raises(SettingsError, match="folder .*encoder does not exist. If it has moved"):
        encoder.encode(TITLES)
    for name in ("./encoder", encoder.name, "C:\\encoders\\mine"):
        with pytest.raises(SettingsError, match="does not exist"):
            TextEncoder.resolve(name)
    Path("moved").rename("encoder")
    assert encoder.encode(TITLES).shape == (3, 8)
