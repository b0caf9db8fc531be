import faiss
import numpy as np
import pytest
from planted import write_files

from recbole_vq import Config, DataError, create_dataset
from recbole_vq.plugin.data.item_text import item_texts

INTER = ["user_id:token\titem_id:token\ttimestamp:float", *(("u", item, time) for time, item in enumerate("2031"))]


def load(**settings):
    return create_dataset(Config("VQRec", config_dict=settings))


def test_text_is_the_fields_with_words_whatever_the_files_order(tmp_path, caplog):
    header = "item_id:token\ttitle:token_seq\tyear:token\tsku:token\tlink:token\tbrand:token"
    rows = [
        (item, title, 1995, "B00X41", "https://example.org/a", "Acme")
        for item, title in [(3, '"Heat" (1995)'), (0, "茶壶"), (2, "")]
    ]
    files = write_files(tmp_path, "d", inter=INTER, item=[header, *rows])
    assert item_texts(load(**files), required=True) == ["Acme", "茶壶. Acme", '"Heat" (1995). Acme', ""]
    assert "1 items have no text, such as 1" in caplog.text
    assert item_texts(load(**files, text_fields="year,title"), required=True)[1] == "1995. 茶壶"


def test_no_text_names_the_remedies(tmp_path):
    with pytest.raises(DataError, match="Add their text to .*d.item.*--text_fields.*--item_vectors"):
        load(**write_files(tmp_path, "d", inter=INTER)).item_codes()


def test_vectors_follow_the_item_file_or_else_integer_ids(tmp_path):
    vectors = np.arange(4, dtype=np.float32)[:, None].repeat(768, 1)
    np.save("v.npy", vectors)
    vectors.tofile("v.feat1CLS")
    files = write_files(tmp_path, "d", inter=INTER)
    assert load(**files, item_vectors="v.npy").item_vectors()[:, 0].tolist() == [2, 0, 3, 1]
    write_files(tmp_path, "d", item=["item_id:token", *"3210"])
    assert load(**files, item_vectors="v.npy").item_vectors()[:, 0].tolist() == [1, 3, 0, 2]
    assert load(**files, item_vectors="v.feat1CLS").item_vectors()[:, 0].tolist() == [2, 0, 3, 1]
    np.save("v.npy", vectors[:3])
    with pytest.raises(DataError, match="3 rows.*4 items"):
        load(**files, item_vectors="v.npy").item_vectors()


def test_the_quantiser_sees_only_training_items(tmp_path):
    files, vectors = write_files(tmp_path, "d", inter=INTER), np.random.default_rng(0).random((4, 32))
    np.save("v.npy", vectors)
    quantiser = load(**files, item_vectors="v.npy").item_codes().quantiser
    np.testing.assert_allclose(quantiser.project(vectors[[2, 0]]).mean(0), 0, atol=1e-5)


def test_a_strict_index_holds_the_training_items_by_rising_id(tmp_path, caplog):
    vectors = np.random.default_rng(0).standard_normal((300, 8)).astype(np.float32)
    index = faiss.index_factory(8, "RR8,IVF1,PQ2x8np")
    index.train(vectors)
    index.add(vectors[[0, 2]])
    faiss.write_index(index, "v.index")
    np.save("v.npy", vectors)
    files, expected = write_files(tmp_path, "d", inter=INTER), index.sa_encode(vectors[[2, 0, 3, 1]])
    np.testing.assert_array_equal(load(**files, item_index="v.index").item_codes().codes[:2], expected[:2])
    assert "lacks 2 items" in caplog.text
    np.testing.assert_array_equal(
        load(**files, item_index="v.index", item_vectors="v.npy").item_codes().codes, expected
    )
