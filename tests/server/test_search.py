"""Search by meaning, with the real text encoder."""

from server.running import serving
from serving.pages import kept


def test_descriptions_and_typos_find_items_and_the_worker_loads_no_torch():
    with serving(kept("titles", "0.1.0")) as server, server.client() as client:

        def found(query, **options):
            answer = client.post("/recommend", json={"query": query, "k": 2, "explain": True, **options})
            return answer.raise_for_status().json()["items"]

        for query, thing in {
            "something to boil water in": "kettle",
            "musical instrument": "guitar",
            "a book to read": "novel",
            "for taking photos": "camera",
            "hamers": "hammer",
        }.items():
            assert [row["text"].split()[1] for row in found(query)] == [thing] * 2, query
        assert found("musical instrument")[0]["evidence"][0]["type"] == "close_in_meaning"
        assert found("creme gitar")[0]["text"] == "Crème guitar"
        # A word that the encoder knows is no typo of "black".
        assert all(row["evidence"][0]["type"] == "close_in_meaning" for row in found("block"))
        [worker] = server.workers
        assert not any("libtorch" in each.path for each in worker.memory_maps())
