"""`where`: a filter by attributes."""

from recbole_vq.serving.options.conditions import CONDITIONS, Condition
from recbole_vq.serving.options.option import Call, Option
from recbole_vq.serving.options.values import Conditions, attribute_pairs, by_attribute
from recbole_vq.serving.rules import attribute_name


def _apply(where: Conditions, call: Call) -> None:
    state = call.served.state
    conditions: dict[str, Condition] = {}
    for given, value in attribute_pairs(where, "where", "brand:Acme or price:..20"):
        name = attribute_name(state, given, "where")
        if name not in conditions:
            conditions[name] = CONDITIONS[state.attribute_types[name]](name)
        conditions[name].add(value, call.served)
    call.rules.filters.extend(conditions.values())


WHERE = Option(
    name="where",
    takes=by_attribute(metavar="NAME:VALUE", most_over_http=20, most_values_over_http=1_000),
    apply=_apply,
    help="List only items with these attributes.",
    python_help='As in `{"brand": "Acme", "price": (None, 20)}`.',
    flag_help="As in brand:Acme, price:..20 or published:2024..",
    http_help='As in {"brand": ["Acme", "Bolt"], "price": [null, 20]}.',
)
