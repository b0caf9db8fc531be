"""Ta-Feng's grocery baskets as Li et al. filtered them: baskets in order, with no times and no text."""

from pathlib import Path

import pandas as pd
from converting import Tables, json_object, parser_for, run

from recbole_vq.errors import DataError


def convert(baskets: Path) -> Tables:
    rows = []
    for user, own in json_object(baskets).items():
        if not (isinstance(own, list) and all(isinstance(basket, list) for basket in own)):
            raise DataError(f"{baskets}: the user {user!r} has no list of baskets. Pass tafeng_merged.json.")
        rows += [(user, str(item), str(place)) for place, basket in enumerate(own) for item in basket]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "basket_id"]), None


if __name__ == "__main__":
    run(convert, parser_for(__doc__, baskets='{"user": [[item, ...], ...]}, oldest first'), in_order=True)
