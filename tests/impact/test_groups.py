"""The control group's lists, and fatigue."""

import shutil
import time

import pytest
from impact.shopping import in_control
from serving.folders import as_new_export, copy_of
from serving.shop import EARLY, content_of

from recbole_vq.errors import SettingsError
from recbole_vq.serving.impact import fatigue
from recbole_vq.serving.impact.control import BASELINES, Control
from recbole_vq.serving.impact.records import Viewer
from recbole_vq.serving.service import Service
from recbole_vq.store import versions
from recbole_vq.store.folder import read_folder

USER = EARLY["Customer"].iloc[0]


def ids(answer):
    return [row["item_id"] for row in answer]


def test_a_fixed_share_of_the_users_is_in_the_control_group(folder):
    state = Service(folder).source.served.state

    def members(control, spelling="{}"):
        viewers = [Viewer.of(state, spelling.format(number)) for number in range(5000)]
        return {number for number, viewer in enumerate(viewers) if control.group_of(viewer) == "control"}

    tenth = members(Control("Trending:0.1"))
    assert 440 < len(tenth) < 560
    assert tenth == members(Control("2:0.1"), "{}.0") and tenth < members(Control("Trending:0.2"))
    assert Control("Trending:0.99").group_of(Viewer()) == "model"


@pytest.mark.parametrize("given", ["Trending", "Trending:0", "Trending:10", "Trending:nan", "SparseEASE:0.1", "7:0.1"])
def test_a_bad_control_is_refused(folder, given):
    with pytest.raises(SettingsError, match="--control"):
        Service(folder, control=Control(given))


def test_the_control_group_gets_the_baselines_lists_at_a_placement_alone(start, folder):
    shop = start(folder, "MostPop:0.5")
    [control], [other] = in_control(0.5), in_control(0.5, wanted=False)
    for user in (control, other):
        shop.send(user, "p5")
    corpus = read_folder(folder).corpus
    liked = corpus.events.liked()
    people = {item: len({*liked.users[liked.items == number]}) for number, item in enumerate(corpus.items.ids)}
    answer = shop.show(control, k=5)
    assert answer["group"] == "control"
    assert [people[row["item_id"]] for row in answer["items"]] == sorted(people.values(), reverse=True)[:5]
    own = shop.show(other, k=5)["items"]
    assert own != answer["items"] and shop.ok("POST", "/recommend", {"user": control, "k": 5})["items"] == own


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_answers_every_kind_of_request(folder, name):
    service = Service(folder, control=Control(f"{name}:0.5"))
    for question in ({"user": USER}, {}, {"similar_to": "p1"}, {"cart": ["p1"]}, {"query": "thing"}):
        answer = service.answer(group="control", where={"Brand": "Acme"}, k=2, explain=True, **question)
        assert len(answer) == 2 and all(int(row["item_id"][1:]) % 4 == 0 for row in answer)


def test_a_version_as_control_follows_changes_as_it_would_in_service(folder, monkeypatch):
    # The later export numbers its users and items otherwise, and lacks p3.
    as_new_export(folder, content_of("MostPop", EARLY[EARLY["Code"] != "p3"].iloc[100:]))
    service = Service(folder, control=Control("1:0.5"))
    other = Service(folder)
    other.record([{"user_id": user, "item_id": item} for user in ("ann", USER) for item in ("p2", "new", "p8")])
    other.remove_items("p5")
    other.add_items(["p6"], attributes={"p6": {"Brand": "Dune"}})
    service.refresh()
    fresh = Service(folder, control=Control("1:0.5"))

    def scores(source, **question):
        answer = source.answer(group="control", k=100, **question)
        assert answer.version == 1
        return {row["item_id"]: round(row["score"], 4) for row in answer}

    assert scores(service, user="ann").keys() == {*ids(other.answer(k=100))}
    assert scores(service, user=USER) == scores(fresh, user=USER)
    assert scores(service, where={"Brand": "Dune"}).keys() == {"p6"}
    other.merge_user("ann", "bob")
    other.record([{"user_id": "ann", "item_id": "p4"}])
    service.refresh()
    followed = service.source.groups["control"].state
    history = followed.log.history(followed.users.places["bob"]).items
    assert [followed.items.ids[item] for item in history] == ["p2", "new", "p8", "p4"]
    assert service.answer(user=USER, group="control")[0] != service.answer(user=USER)[0]

    before = scores(Service(folder, control=Control("1:0.5")), user=USER)
    monkeypatch.setattr(versions, "KEPT_VERSIONS", 2)
    as_new_export(folder, read_folder(folder))
    assert service.refresh() and service.answer(user=USER).version == 3
    assert scores(service, user=USER) == before


def test_a_trained_version_as_control_gives_the_lists_of_a_rollback_to_it():
    folder = copy_of("VQRecPlus")
    as_new_export(folder, read_folder(copy_of("DLPRPlus", "other")))
    service = Service(folder, control=Control("1:0.5"))
    service.record([{"user_id": "u3", "item_id": "i7"}, {"user_id": "ann", "item_id": "i9"}])
    rolled_back = Service(shutil.copytree(folder, "copy"))
    rolled_back.rollback()
    questions = [{"user": user, "group": group} for user in ("u3", "ann") for group in ("control", "model")]
    expected = [source.answer(user=user) for user in ("u3", "ann") for source in (rolled_back, service)]
    found = [*map(ids, service.answer_each(questions))]
    assert found == [*map(ids, expected)] and found[0] != found[1]


def ignore(shop, user, times=fatigue.SHOWINGS, **fields):
    return [shop.items(user, **fields) for _ in range(times)][-1]


@pytest.mark.parametrize("is_control", [False, True])
@pytest.mark.parametrize("fields", [{}, {"similar_to": "p1"}, {"query": "thing"}, {"at_most_per": {"Brand": 6}}])
def test_ignored_items_give_way_in_both_groups_and_on_every_page(start, folder, is_control, fields):
    shop = start(folder, "Trending:0.5")
    [user] = in_control(0.5, wanted=is_control)
    shop.send(user, "p5")
    best = shop.items(user, "elsewhere", k=6, **fields)
    assert ignore(shop, user, fatigue=True, **fields) == best[:3]
    assert shop.items(user, fatigue=True, **fields) == best[3:]
    assert shop.items(user, **fields) == shop.items(user, "elsewhere", fatigue=True, **fields) == best[:3]


def test_a_tired_item_comes_last_unless_it_is_pinned_or_answered(shop, monkeypatch):
    first, second, third, fourth = shop.items(USER, "elsewhere", k=4)
    ignore(shop, USER)
    assert shop.items(USER, fatigue=True, k=4, candidates=[first, second, fourth]) == [fourth, first, second]
    assert shop.items(USER, fatigue=True, pin=[second])[:2] == [second, fourth]
    shop.send(USER, first)
    shop.send(USER, second, weight=0, value=0)
    assert shop.items(USER, fatigue=True, k=4, candidates=[first, second, third, fourth])[-1] == third
    assert third not in shop.items(USER, fatigue=True, k=20)
    later = time.time() + fatigue.SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert shop.items(USER, fatigue=True, k=20) == shop.items(USER, k=20)


def test_pages_join_up_when_the_first_has_just_tired_its_items(shop):
    best = shop.items(USER, "elsewhere", k=9)
    assert ignore(shop, USER, fatigue=True) + shop.items(USER, fatigue=True, offset=3) == best[:6]
    assert shop.items(USER, fatigue=True) + shop.items(USER, fatigue=True, offset=3) == best[3:]


def test_fatigue_counts_the_lists_of_other_workers_and_of_a_visitor_who_signed_in(start, folder):
    one, other = start(folder), start(folder)
    shown = ignore(one, "visitor", 3)
    one.flush()
    other.ok("POST", "/users/ann/merge", {"from": "visitor"})
    assert ignore(other, "ann", 2, fatigue=True) == shown
    assert not {*other.items("ann", fatigue=True)} & {*shown}
