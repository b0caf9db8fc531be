import random
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest

from recbole_vq.corpus.readers.formats import open_table
from recbole_vq.corpus.readers.numbers import parse_numbers
from recbole_vq.corpus.readers.times import parse_times
from recbole_vq.errors import DataError

MOMENTS = [datetime(2010, 12, 1, 8, 26, tzinfo=UTC), datetime(2011, 1, 25, 12, 5, tzinfo=UTC)]


@pytest.fixture
def parsed(tmp_path):
    def parse(parser, cells, **options):
        (tmp_path / "a.tsv").write_text("".join(f"k\t{cell}\n" for cell in ["v", *cells]), encoding="utf-8")
        table = open_table(tmp_path / "a.tsv", expected=["v"])
        return parser(table.read(["v"])["v"], table, **options).tolist()

    return parse


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%Y%m%d%H%M%S", "%Y-%m-%d %H:%M:%S UTC"],
        *["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y, %H:%M", "%m/%d/%y %H:%M", "%d-%b-%y %H:%M"],
        *["%B %d, %Y at %I:%M%p", "%a, %d %b %Y %H:%M:%S GMT", "%d %B %Y %H:%M:%S.%f %z", "%Y年%m月%d日 %H:%M"],
        *["%Y%m%d%H%M", "%d%m%Y%H%M", "%m%d%Y%H%M%S", "%Y%m%d%H%M%S000", "%d/%m/%YT%H:%M:%S,%f"],
    ],
)
def test_date_spellings(parsed, spelling):
    cells = [moment.strftime(spelling) for moment in MOMENTS]
    assert parsed(parse_times, cells) == [moment.timestamp() for moment in MOMENTS]


def test_zones_fractions_and_mixed_spellings(parsed):
    cells = ["1970-01-01T02:00:00.25+02:00", "1970-01-01 00:00:01.000002", "2 Jan 1970", "1/13/1970 1:00 AM"]
    assert parsed(parse_times, cells) == [0.25, 1.000002, 86400, 12 * 86400 + 3600]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [(["3", "1.5"], [3, 1.5]), (["1291191960"], [1291191960]), (["1291191960250"], [1291191960.25])],
)
def test_times_given_as_numbers(parsed, caplog, cells, seconds):
    assert parsed(parse_times, cells) == seconds
    assert ("not their dates" in caplog.text) == (cells[0] == "3")


def test_day_and_month_are_never_guessed(parsed):
    cells = ["01/01/1970", "02/01/1970"]
    with pytest.raises(DataError, match="line 3: '02/01/1970'.*--date_order=dmy or --date_order=mdy"):
        parsed(parse_times, cells)
    assert parsed(parse_times, cells, date_order="dmy") == [0, 86400]
    assert parsed(parse_times, cells, date_order="mdy") == [0, 31 * 86400]


@pytest.mark.parametrize("cell", ["now", "08:26", "Dec 5", "31/02/2011", "01/25/2011", "1291191960", "9999-12-31"])
def test_what_is_no_time_like_the_others_is_refused(parsed, cell):
    with pytest.raises(DataError, match="line 4: .*--time_format"):
        parsed(parse_times, ["25/01/2011", "26/01/2011", cell])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p", "%d %b %Y %H:%M:%S.%f %z"])
def test_every_clock_is_read_to_the_microsecond(parsed, spelling, seed):
    rng = random.Random(seed)
    zone = timezone(timedelta(minutes=-210)) if "%z" in spelling else UTC
    moments = [datetime.fromtimestamp(rng.uniform(0, 2e9), zone) for _ in range(40)]
    assert parsed(parse_times, [moment.strftime(spelling) for moment in moments]) == [m.timestamp() for m in moments]


def test_dates_of_digits_alone(parsed):
    days = [datetime(2024, 3, 15, tzinfo=UTC).timestamp(), datetime(2024, 4, 1, tzinfo=UTC).timestamp()]
    assert parsed(parse_times, ["15032024", "01042024"]) == parsed(parse_times, ["15032024", "1042024"]) == days
    assert parsed(parse_times, ["150324", "010424"], date_order="dmy") == days
    assert parsed(parse_times, ["45366", "45383.0"], time_unit="sheet") == days
    assert parsed(parse_times, ["201045", "201101"]) == [201045, 201101]
    assert parsed(parse_times, ["202403151030"], time_unit="ms") == [202403151.03]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01042024", "02042024"], "--date_order=dmy or --date_order=mdy"),
        (["150324", "010424"], "--date_order=dmy or --date_order=ymd"),
        (["2024031510"], "a date and an hour, or Unix seconds in 2034"),
        (["1700000000", "1700000001", "1700000002000"], "line 4: .*different units"),
    ],
)
def test_numbers_with_two_readings_are_refused(parsed, cells, message):
    with pytest.raises(DataError, match=message):
        parsed(parse_times, cells)


@pytest.mark.parametrize("cell", ["2011-01-25 下午 3:00", "25 Jan 2011 3:00 EST", "25 Jan 2011 13:00 AM"])
def test_no_word_beside_a_clock_is_passed_over(parsed, cell):
    with pytest.raises(DataError, match="line 2: .*--time_format"):
        parsed(parse_times, [cell])


def test_a_spreadsheets_day_numbers_are_told_from_positions(parsed):
    noon = datetime(2024, 3, 15, 12, tzinfo=UTC).timestamp()
    assert parsed(parse_times, ["45366.5", "45367"]) == [noon, noon + 43200]
    assert parsed(parse_times, ["45366", "45367"]) == [45366, 45367]
    assert parsed(parse_times, ["1.5", "45366.5"]) == [1.5, 45366.5]


def test_a_time_format(parsed):
    assert parsed(parse_times, ["02.01.1970 01h30"], time_format="%d.%m.%Y %Hh%M") == [86400 + 5400]


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-2", ".5"],
        ["1,234.50", "(2)", "5e-1"],
        ["1.234,5", "\u22122", "0,5"],
        ["1 234,50 €", "2-", "0,50 €"],
        ["\uff11234\uff0e5", "-\uff12", "0.5"],
        ["$1,234.50", "-$2.00", "+0.5"],
    ],
)
def test_number_spellings(parsed, cells):
    assert parsed(parse_numbers, cells) == [1234.5, -2, 0.5]


@pytest.mark.parametrize("suffix", [".xlsx", ".json"])
@pytest.mark.parametrize(("text", "with_a_point"), [("1.200", 1.2), ("€1,200", 1200)])
def test_a_columns_real_numbers_do_not_settle_the_mark_of_a_text_among_them(tmp_path, suffix, text, with_a_point):
    def parse(cells, **options):
        path, frame = tmp_path / f"a{suffix}", pd.DataFrame({"k": "k", "v": cells})
        if suffix == ".xlsx":
            frame.to_excel(path, index=False)
        else:
            frame.to_json(path, orient="records", lines=True)
        table = open_table(path, expected=["v"])
        return parse_numbers(table.read(["v"])["v"], table, **options).tolist()

    for decimal in (None, ","):
        with pytest.raises(DataError, match=f"{text}' in 'v' is text among numbers"):
            parse([2.5, 7, text], decimal=decimal)
    assert parse([2.5, 7, text], decimal=".") == [2.5, 7, with_a_point]
    assert parse([1.125, "2.5"], decimal=",") == [1.125, 2.5]


def test_the_decimal_mark_is_never_guessed(parsed):
    with pytest.raises(DataError, match="line 3: '1,200'.*--decimal"):
        parsed(parse_numbers, ["5", "1,200"])
    assert parsed(parse_numbers, ["5", "1,200"], decimal=",") == [5, 1.2]
    assert parsed(parse_numbers, ["5", "1,200"], decimal=".") == [5, 1200]
    with pytest.raises(DataError, match="line 3: 'five'"):
        parsed(parse_numbers, ["5", "five"])
