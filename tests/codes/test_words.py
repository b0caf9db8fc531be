"""The positions of a code that name words, from the lexicon to a folder that takes new items."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from planted import COLOURS, MINILM, SMALL, THINGS, write_files

import recbole_vq
from recbole_vq import ModelFolderError, load_data_and_model, train
from recbole_vq.codes.words import byte_rarities, fit_lexicon, word_codes, words_of
from recbole_vq.families.registry import family_of
from recbole_vq.jobs.warm_start import train_further
from recbole_vq.serving.scoring import inputs_in
from recbole_vq.store.folder import read_folder

TITLES = [f"The {colour} {thing} no{colour}{thing}" for colour in COLOURS for thing in THINGS]
QUICK = {**SMALL, "item_vectors": None, "text_encoder": MINILM, "word_positions": 2, "epochs": 1, "yardsticks": False}


def named(lexicon, code):
    return {int(words[byte]) for words, byte in zip(lexicon, code, strict=True) if byte}


def random_texts(seed, items=3000, words=2000):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{word}" for word in random.zipf(1.2, 6) % words) for _ in range(items)]


def test_words_that_never_meet_share_a_position_so_that_none_is_lost():
    lexicon = fit_lexicon(TITLES, np.zeros(40), 2)
    for title, code in zip(TITLES, word_codes(lexicon, TITLES), strict=True):
        assert named(lexicon, code) == words_of(" ".join(title.upper().split()[1:3]))


@pytest.mark.parametrize("seed", range(3))
def test_an_item_names_its_rarest_word_of_each_position(seed):
    texts = random_texts(seed)
    bags = [*map(words_of, texts)]
    lexicon = fit_lexicon(texts, np.zeros(len(texts)), 2)
    having = {int(word): sum(word in bag for bag in bags) for word in lexicon[:, 1:].ravel()}
    assert len(having) == 510 and min(having.values()) > 1
    for bag, code in zip(bags, word_codes(lexicon, texts), strict=True):
        for words, byte in zip(lexicon.tolist(), code, strict=True):
            own = bag & {*words}
            assert (words[byte] in own) == bool(own)
            assert having.get(words[byte]) == min(map(having.get, own), default=None)


def test_a_full_lexicon_keeps_the_words_of_items_with_events():
    texts = [f"w{item // 2}" for item in range(1000)]
    lexicon = fit_lexicon(texts, np.arange(1000), 1)
    assert {*lexicon[0, 1:]} == words_of(" ".join(f"w{word}" for word in range(245, 500)))


@pytest.mark.parametrize("texts", [[""] * 20, ["all the same"] * 20, [f"only{item}" for item in range(20)]])
def test_texts_with_no_telling_word_get_no_positions(texts):
    assert fit_lexicon(texts, np.ones(20), 4).shape == (0, 256)


def test_rarities_are_inverse_document_frequencies():
    rarities = byte_rarities(np.uint8([[1, 0], [1, 0], [1, 5], [0, 0]]))
    common, rare = 1 + np.log(5 / 4), 1 + np.log(5 / 2)
    expected = np.zeros((2, 256))
    expected[[0, 1], [1, 5]] = np.array([common, rare]) / np.sqrt((3 * common**2 + rare**2) / 4)
    np.testing.assert_allclose(rarities, expected)


@pytest.fixture(scope="module")
def run(ring, tmp_path_factory):
    return train("VQRecPlus", **ring | QUICK, output=str(tmp_path_factory.mktemp("words"))).output


def words_in(folder, item):
    content = read_folder(Path(folder))
    code = content.arrays["items"]["codes"][content.items.ids.index(item)]
    return named(content.arrays["quantiser"]["lexicon"], code[SMALL["code_positions"] :])


def test_new_and_edited_items_get_their_words_and_keep_them_in_further_training(run):
    shutil.copytree(run / "model", "model")
    model = recbole_vq.load("model")
    assert model.info()["bytes_per_item"] == 10
    assert words_in("model", "i6") == words_of("blue guitar")
    model.add_items({"new": "A GREEN hammer, unheard of", "i6": "red camera"})
    model.add_items(["i0"], vectors=np.ones((1, 384)))
    before = read_folder(Path("model")).arrays["weights"]["items.words"]
    train_further("model", 1)
    for item, text in {"new": "green hammer", "i6": "red camera", "i0": "red kettle"}.items():
        assert words_in("model", item) == words_of(text)
    after = read_folder(Path("model")).arrays["weights"]["items.words"]
    assert (after != before).any() and np.corrcoef(after.ravel(), before.ravel())[0, 1] > 0.5


def test_a_refit_gives_a_byte_to_a_word_that_first_sold_among_the_held_out_rows(tmp_path):
    rows = [(user, (user + step) % 38, step) for user in range(60) for step in range(6)] + [(0, 38, 9), (1, 39, 9)]
    titles = [*TITLES[:38], "acme drum", "acme flute"]
    files = {"inter": ["user_id:token\titem_id:token\ttimestamp:float", *rows]}
    files["item"] = ["item_id:token\ttitle:token_seq", *enumerate(titles)]
    data = write_files(tmp_path, "late", **files)
    tested, refitted = (train("VQRecPlus", **data | QUICK, refit=refit).output / "model" for refit in (False, True))
    assert words_in(tested, "38") == set()
    assert words_in(refitted, "38") == words_of("acme")
    quantised = (
        read_folder(each).arrays["items"]["codes"][:, : SMALL["code_positions"]] for each in (tested, refitted)
    )
    np.testing.assert_array_equal(*quantised)


def test_a_folder_without_its_lexicon_is_refused(run):
    inputs = inputs_in(read_folder(run / "model"))
    del inputs.arrays["quantiser"]["lexicon"]
    with pytest.raises(ModelFolderError, match="lexicon"):
        family_of("codes").check(inputs)


@pytest.mark.parametrize("reuse", [False, True])
def test_rows_of_words_are_transferred_only_with_their_lexicon(run, ring, reuse):
    options = QUICK | {"epochs": 0, "also_from_scratch": False, "reuse_quantiser": reuse, "seed": 1}
    tuned = train("VQRecPlus", **ring | options, pretrained=str(run / "model"), output="tuned").output
    source, target = (read_folder(each / "model").arrays["weights"]["items.words"] for each in (run, tuned))
    assert np.array_equal(source, target) == reuse


def test_a_run_that_was_stored_without_the_setting_opens_without_words(ring):
    run = train("VQRecPlus", **ring | QUICK | {"word_positions": 0}, output="run").output
    settings = yaml.safe_load((run / "settings.yaml").read_text())
    del settings["word_positions"]
    (run / "settings.yaml").write_text(yaml.safe_dump(settings))
    assert load_data_and_model(run)[1].item_inputs.shape == (41, 8)
