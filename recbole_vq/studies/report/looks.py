"""How each label is drawn: a colour, a mark and a short name, the same all over the page."""

import re
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from recbole_vq.studies.report.summary import Group
from recbole_vq.studies.report.tables import one_line

COLOURS = 17
"""The style sheet's --c0 to --c16: Okabe and Ito's seven, then each the farthest from those before it."""
_MARKERS = "os^DvPX*<"
_LONGEST = 22


class Look(NamedTuple):
    """`colour` names a CSS variable, so that charts follow the theme. An added baseline is `hollow`."""

    colour: str
    marker: str
    hollow: bool
    short: str

    @property
    def outline(self) -> str:
        """The very mark that the charts draw, as an SVG path around the origin."""
        style = MarkerStyle(self.marker)
        path = style.get_path().transformed(style.get_transform() + Affine2D().scale(10, -10))
        letters = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE4: "C"}
        steps = (
            letters[code] + " ".join(f"{value:.1f}" for value in points)
            for points, code in path.iter_segments()
            if code in letters
        )
        return "".join(steps) + "Z"


def looks(groups: Sequence[Group]) -> dict[str, Look]:
    rows = [row for group in groups for row in group.rows]
    named = [*dict.fromkeys(row.label for row in rows if not row.is_added_baseline)]
    added = [*dict.fromkeys(row.label for row in rows if row.label not in named)]
    short = short_names([*named, *added])
    found = {}
    for number, label in enumerate(named):
        found[label] = Look(f"c{number % COLOURS}", _MARKERS[number % len(_MARKERS)], False, short[label])
    for number, label in enumerate(added):
        found[label] = Look("muted", _MARKERS[number % len(_MARKERS)], True, short[label])
    return found


def short_names(labels: Sequence[str]) -> dict[str, str]:
    """Each long label keeps its start, and the words in which it differs from its nearest neighbour."""
    names = {label: one_line(_shortened(label, [other for other in labels if other != label])) for label in labels}
    counts = Counter(names.values())
    return {
        label: name if counts[name] == 1 else f"{name} ({number})"
        for number, (label, name) in enumerate(names.items(), 1)
    }


def _shortened(label: str, others: Sequence[str]) -> str:
    if len(label) <= _LONGEST:
        return label
    shared = max((commonprefix([label, other]) for other in others), key=len, default="")
    differs = len(re.sub(r"[^\W_]{1,8}$", "", shared))
    head = _LONGEST // 3
    if differs <= head + 1:
        return f"{label[: _LONGEST - 1].rstrip()}…"
    rest = label[differs : differs + _LONGEST - head - 1]
    return f"{label[:head]}…{rest}" if label.endswith(rest) else f"{label[:head]}…{rest[:-1].rstrip()}…"
