"""Which list an event belongs to, and what the report makes of it."""

import json
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest
from impact.shopping import in_control
from serving.folders import as_new_export, files, first_format
from serving.shop import stored_rows

from recbole_vq.cli import main
from recbole_vq.serving.changes.removing_events import remove_events
from recbole_vq.serving.impact.records import ShownList, Viewer
from recbole_vq.store.folder import read_folder

DAY = 86_400
ONLY = {"allow": ["p1", "p2", "p3"]}


def test_only_a_list_with_a_placement_is_recorded_and_none_is_an_event(shop, folder):
    before = files(folder)
    assert shop.ok("POST", "/recommend", {"user": "ann"}).keys() == {"items", "version", "fallback"}
    assert shop.ok("GET", "/impact")["placements"] == [] and files(folder) == before

    answers = [shop.show("ann"), shop.show("ann"), shop.show(None), shop.show("undefined")]
    assert len({answer["list_id"] for answer in answers}) == 4 and answers[0]["group"] == "model"
    assert files(folder) == before
    assert shop.counts() == [1, 2, 0, 0, 0] and shop.report()["lists_without_user"] == 2
    assert "--control" in shop.report()["verdict"]
    after = files(folder)
    assert b"ann" not in after.pop("shown.sqlite") and after == before


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/recommend", {"placement": ""}, "placement"),
        ("/recommend", {"placement": "a\0b"}, "placement"),
        ("/recommend", {"placement": "a" * 101}, "placement"),
        ("/recommend", {"fatigue": True}, "fatigue"),
        ("/recommend", {"placement": "home", "group": "control"}, "group"),
        ("/recommend", {"placement": "home", "user": 1.5}, "user"),
        ("/events", {"events": [{"user_id": "a", "item_id": "p1", "value": "9"}]}, "events[0].value"),
        ("/events", {"events": [{"user_id": "a", "item_id": "p1", "value": 1e300}]}, "events[0].value"),
    ],
)
def test_a_bad_field_is_named(shop, path, body, field):
    refusal = shop.call("POST", path, body)
    assert refusal.status_code == 422 and refusal.json()["detail"].startswith(field)


def test_an_event_belongs_to_the_list_that_it_quotes_or_else_to_the_latest_with_its_item(shop):
    shop.send("ann", "p1", kind="buy", value=1000)
    home = shop.show("ann", **ONLY)["list_id"]
    shop.show("ann", "cart", **ONLY)
    shop.show("bob", **ONLY)
    shop.send("ann", "p1", kind="buy", list_id=home, value=20, id="order")
    assert shop.send("ann", "p1", kind="buy", list_id=home, value=20, id="order")["repeated"] == 1
    assert (shop.counts(), shop.counts("cart")) == ([2, 2, 1, 1, 20], [1, 1, 0, 0, 0])

    shop.send("ann", "p2", kind="view")
    shop.send("ann", "p3", kind="view")
    assert shop.counts("cart") == [1, 1, 1, 0, 0]
    shop.send("ann", "p3", kind="buy")
    assert shop.counts("cart") == [1, 1, 1, 1, 0]

    shop.send("bob", "p9", kind="buy", value=7)
    shop.send("bob", "p1", kind="return")
    shop.send("ann", "p1", kind="return", list_id=home, value=5)
    model = shop.report()["groups"]["model"]
    assert shop.counts() == [2, 2, 1, 1, 15]
    assert [model[name]["estimate"] for name in ("click_rate", "value_per_user")] == [0.5, 7.5]
    assert model["total_value_per_user"]["estimate"] == (15 + 7) / 2

    shop.send("bob", "p2", list_id="of no list", value=3)
    assert shop.counts() == [2, 2, 2, 2, 18]


def test_an_event_that_quotes_no_list_must_follow_it_within_a_day(shop):
    shown = ShownList("model", None, 1, 0, ["p1"])
    then = time.time() - 5 * DAY
    for user, delay in {"early": -1, "soon": 1, "in time": DAY - 1, "late": DAY + 1}.items():
        shop.service.source.shown.add(
            [Viewer.of(shop.service.source.served.state, user).record(user, then, "home", shown)]
        )
        shop.send(user, "p1", kind="view", time=then + delay)
    assert shop.counts() == [4, 4, 2, 0, 0]
    shop.send("late", "p1", kind="view", list_id="late")
    assert shop.counts() == [4, 4, 3, 0, 0]


def test_a_click_of_weight_0_counts_and_is_not_trained_on(shop, folder):
    before = stored_rows(folder)
    assert shop.send("ann", "p1", weight=0, kind="view", list_id=shop.show("ann")["list_id"])["dropped"] == 1
    assert shop.counts() == [1, 1, 1, 0, 0] and stored_rows(folder) == before


def test_a_refused_batch_and_removed_events_earn_nothing(shop):
    list_id = shop.show("robot")["list_id"]
    good = {"user_id": "robot", "item_id": "p1", "list_id": list_id, "value": 5}
    assert shop.call("POST", "/events", {"events": [good, good | {"time": 1e12}]}).status_code == 422
    assert shop.counts() == [1, 1, 0, 0, 0]
    shop.ok("POST", "/events", {"events": [good, good]})
    assert shop.counts() == [1, 1, 1, 1, 10]
    remove_events(shop.service.source, users="robot")
    assert shop.counts() == [1, 1, 0, 0, 0]


def test_the_report_outlives_a_new_export(shop, folder):
    export = read_folder(folder)
    shop.send("ann", "p1", list_id=shop.show("ann")["list_id"], value=5)
    before = shop.report()
    as_new_export(folder, export)
    assert shop.service.refresh() and shop.report() == before


def test_a_visitor_who_signs_in_stays_one_user_of_their_first_group(start, folder):
    shop = start(folder, "Trending:0.5")
    [visitor], [customer] = in_control(0.5), in_control(0.5, wanted=False)
    assert shop.show(visitor, **ONLY)["group"] == "control"
    shop.ok("POST", f"/users/{customer}/merge", {"from": visitor})
    shop.send(customer, "p1", kind="buy", value=9)
    assert [shop.show(user)["group"] for user in (visitor, customer)] == ["model", "model"]
    assert shop.counts(group="control") == [1, 3, 1, 1, 9]
    assert shop.report()["groups"].keys() == {"control"} and shop.report()["switched_users"] == 1


def test_each_control_has_a_report_of_its_own(start, folder):
    for control in (None, "Trending:0.1", "trending:0.10", "MostPop:0.5"):
        shop = start(folder, control)
        shop.show(*in_control(0.5, wanted=False))
        shop.flush()
    reports = shop.ok("GET", "/impact")["placements"]
    found = [(each["control"], each["groups"]["model"]["lists"]) for each in reports]
    assert found == [("MostPop:0.5", 1), ("Trending:0.1", 2), (None, 1)]


def test_a_folder_of_the_first_format_takes_lists_without_a_change_to_its_own_files(start):
    folder = first_format("DLPRPlus")
    before = files(folder)
    shop = start(folder, "1:0.5")
    [user] = in_control(0.5)
    item = shop.items(user)[0]
    shop.flush()
    assert before.items() < files(folder).items()
    shop.send(user, item)
    assert shop.counts(group="control") == [1, 1, 1, 0, 0]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_the_command_writes_the_same_json_and_a_page_in_which_text_stays_text(start, folder, capsys):
    markup = '"><script>alert(1)</script><img src=x> {{ 7*7 }} é'
    shop = start(folder, "Trending:0.5")
    for user in in_control(0.5, 30):
        shop.show(user, markup)
    for user in in_control(0.5, 30, wanted=False):
        shop.send(user, "p1", value=10, list_id=shop.show(user, markup)["list_id"])
    report = shop.ok("GET", "/impact")
    assert report["placements"][0]["ahead"] == "model"

    assert main(["impact", "model", "--output=impact.json"]) == main(["impact", "model", "--output=impact.html"]) == 0
    assert json.loads(Path("impact.json").read_text()) == report
    assert f"{markup}: The model is ahead of Trending" in capsys.readouterr().out
    page = Page(Path("impact.html").read_text(encoding="utf-8"))
    assert markup in page.texts and report["placements"][0]["verdict"] in page.texts
    assert not {"script", "img", "link"} & {*page.tags} and page.tags.count("svg") == 8
    assert main(["impact", "model", "--output=impact.pdf"]) == 2 and ".html" in capsys.readouterr().err
