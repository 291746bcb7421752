"""Preambles, headers of several lines, footers, and the options that name them."""

from datetime import datetime
from unittest.mock import patch

import numpy as np
import openpyxl
import pandas as pd
import pytest

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers import lines

VALUES = np.random.default_rng(0).normal([2, 150, 9], [0.3, 40, 2], (30, 3)).round(3)
HOURS = pd.date_range("2023-01-01", periods=30, freq="h")
NAMES = ("level", "flow", "period")


def body(delimiter=",", before="", after="", stamp="%Y-%m-%d %H:%M"):
    rows = (f"{before}{hour:{stamp}},{x},{y},{z}{after}\n" for hour, (x, y, z) in zip(HOURS, VALUES, strict=True))
    return "".join(rows).replace(",", delimiter)


def numbers(delimiter=",", form="{}"):
    return "".join(delimiter.join(map(form.format, row)) + "\n" for row in VALUES)


@pytest.mark.parametrize("delimiter", "\t;|,")
@pytest.mark.parametrize("site", ["weir", "Site 12", "3rd weir", "2B", "10m", "1 Main St", "12-345"])
@pytest.mark.parametrize("flag", ["ok", "pump 2 on", ""])
def test_text_beside_a_date_and_hour_moves_no_column(load, delimiter, site, flag):
    data = load(
        "site,datetime,level,flow,period,flag\n".replace(",", delimiter) + body(delimiter, f"{site},", f",{flag}")
    )
    assert (data.schema.variables, data.schema.dt) == (NAMES, 3600)
    assert np.array_equal(data.states, VALUES)


def test_much_text_beside_one_decimal_comma(load):
    assert load("a;b;c;x\nu;v;w;1,5\nu;v;w;2,25\n").states.ravel().tolist() == [1.5, 2.25]


@pytest.mark.parametrize("cell", ["{} ft", "{}kg", "<{}", "{}%", "{}.5E"])
def test_numbers_with_a_tail_are_not_dropped_as_text(load, cell):
    with pytest.raises(InputError, match="in the column 'y', is not a number"):
        load("x,y\n" + "".join(f"{x},{cell.format(k % 3)}\n" for k, x in enumerate(VALUES[:, 0])))


HEADERS = {
    "format codes": ("# a gauge\n#\ndatetime,level,flow,period\n20d,14n,14n,8n\n", {}),
    "unknown units": ("datetime,level,flow,period\nlocal,feet,cusecs,beats\n", {}),
    "units that repeat": ("when,level,flow,period\nlocal,counts,counts,counts\n", {}),
    "a logger": (
        '"LOG5","weir","X1000","Std.32","main"\n"TIMESTAMP","level","flow","period"\n"TS","m","cfs","sec"\n"","Avg","Avg","Smp"\n',
        {"level": "m", "flow": "cfs", "period": "sec"},
    ),
    "units after descriptions": (
        "time,level,flow,period\nwhen,stage,discharge,swell\n,m,m3/s,1\n",
        {"level": "m", "flow": "m3/s", "period": "1"},
    ),
    "comments": (
        "# about\n#time,level,flow,period\n#UTC,m,m3/s,sec\n",
        {"level": "m", "flow": "m3/s", "period": "sec"},
    ),
    "a ticker under each name": ("Price,level,flow,period\nTicker,ABC,ABC,ABC\n", {}),
}


@pytest.mark.parametrize("form", HEADERS)
def test_the_names_among_several_lines(load, form):
    header, units = HEADERS[form]
    data = load(header + body())
    assert (data.schema.variables, data.schema.units, data.schema.dt) == (NAMES, units, 3600)
    assert np.array_equal(data.states, VALUES)


def test_a_column_in_seconds_is_no_part_of_the_time(load):
    data = load("#YY MM DD hh mm level flow period\n#yr mo dy hr mn m m/s sec\n" + body(" ", stamp="%Y %m %d %H %M"))
    assert (data.schema.variables, data.schema.origin, data.schema.units["period"]) == (NAMES, HOURS[0], "sec")


def test_two_lines_that_could_be_the_names(load):
    content = "level,flow,period\nfeet,cusecs,beats\n" + numbers()
    with pytest.raises(InputError, match=r"Set header to 1 for 'level.*' or 2 for 'feet"):
        load(content)
    assert load(content, header=1).schema.variables == NAMES
    assert load(content, header=2).schema.variables == ("feet", "cusecs", "beats")
    assert np.array_equal(load(content, variables="flow").states, VALUES[:, 1:2])


@pytest.mark.parametrize(
    ("names", "form"), [("1010,2050,3070", "{}"), ("2,150,9", "{:.4f}"), ("03010,05020,07030", "{:.0f}")]
)
def test_station_numbers_are_names(load, names, form):
    data = load(names + "\n" + numbers(form=form))
    assert (",".join(data.schema.variables), len(data)) == (names, 30)


def test_whole_numbers_at_the_top_may_be_data_or_either(load):
    decay = np.exp(-np.arange(30) / 9)[:, None] * [1, 2, 3]
    assert len(load("".join("{:g},{:g},{:g}\n".format(*row) for row in decay))) == 30
    with pytest.raises(InputError, match="could be names or the first values"):
        load("2,150,9\n" + numbers())
    with pytest.raises(InputError, match="Set header to 1 if they are names, or to 0"):
        load("101,205,307\n" + numbers())
    assert [len(load("101,205,307\n" + numbers(), header=line)) for line in (0, 1)] == [31, 30]


MESSY = f'Rig,"7\nChannels,3\nX0,0.0,0.0\n\n# level,flow,period\n1,1,2\n{numbers()}Checksum,17\n99\n,,\n\n'


@pytest.mark.parametrize(
    "options",
    [
        {"header": 5, "skip": 6, "footer": 2},
        {"header": 5, "skip": "6,37-"},
        {"skip": ["1-4", 6, "37 - 38"]},
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_can_be_skipped(load, options, line_end):
    data = load(MESSY.replace("\n", line_end), **options)
    assert (data.schema.variables, data.lengths.tolist()) == (NAMES, [30])
    assert np.array_equal(data.states, VALUES)


def test_skipped_lines_keep_the_numbers_of_the_others_across_chunks(load):
    content = "t,x\n" + "".join(f"{t},{'bad' if t in (700, 900) else t % 7}\n" for t in range(1000))
    with patch.object(lines, "_CHUNK_BYTES", 1000):
        with pytest.raises(InputError, match="'bad' on line 902"):
            load(content, skip=702)
        assert load(content, skip="702,902", footer=9).lengths.tolist() == [700, 199, 90]


def test_rows_of_a_sheet_can_be_skipped(load):
    book = openpyxl.Workbook()
    for row in [["Rate", 100], [], [7, 8, 9], [1, 1, 1], *VALUES.tolist(), [0, 0, 0], []]:
        book.active.append(row)
    data = load(book.save, header=3, skip=4, footer=1)
    assert data.schema.variables == ("7", "8", "9")
    assert np.array_equal(data.states, VALUES)


def test_years_by_months_with_no_names_between_a_preamble_and_a_footer(load):
    table = np.append(VALUES.ravel()[:34], [-99.99] * 2).reshape(3, 12)
    rows = "".join(f" {1950 + at} " + " ".join(map(str, row)) + "\n" for at, row in enumerate(table))
    content = f"  1950  1952\n{rows}  -99.99\n An index\n"
    with pytest.raises(InputError, match="skip"):
        load(content)
    data = load(content, skip=1, footer=2, missing=-99.99)
    assert (data.schema.time_unit, data.schema.origin) == ("months", datetime(1950, 1, 1))
    assert np.array_equal(data.states[:, 0], VALUES.ravel()[:34])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": "0"}, "skip: '0'"),
        ({"skip": "5-2"}, "skip: '5-2'"),
        ({"skip": "-3"}, "skip: '-3'"),
        ({"skip": "1-"}, "no rows of numbers"),
        ({"header": 99}, "no rows of numbers"),
        ({"header": 2}, "line 2 is empty"),
    ],
)
def test_lines_that_make_no_sense_are_refused(load, options, message):
    with pytest.raises(InputError, match=message):
        load("Title\n\nx,y,z\n" + numbers(), **options)


def test_only_text_and_sheets_have_lines(load):
    with pytest.raises(InputError, match="this is Parquet"):
        load(pd.DataFrame(VALUES, columns=NAMES).to_parquet, header=1)


@pytest.mark.parametrize("fault", ["2023-01-02 06:00,high,1,1\n", "1,2,3,4,5\n"])
def test_a_refusal_shows_what_was_understood(load, fault):
    with pytest.raises(InputError) as refusal:
        load("Title\ntime,level,flow,period\n" + body() + fault)
    assert str(refusal.value).splitlines()[1:4] == [
        "From line 3 on, the file was read as:",
        "  time: 2023-01-01 00:00, 2023-01-01 01:00, 2023-01-01 02:00",
        "  level: {}, {}, {}".format(*VALUES[:3, 0]),
    ]


@pytest.mark.parametrize("chunk", [1000, 2**20])
def test_a_preamble_and_a_footer_may_be_long(load, chunk):
    content = "setting 7 of 9\n" * 3000 + "level;flow;period\n" + numbers(";") + "checked 3 times\n" * 500
    with patch.object(lines, "_CHUNK_BYTES", chunk):
        assert np.array_equal(load(content, header=3001, footer=500).states, VALUES)


def test_a_unit_is_not_taken_for_the_one_name(load):
    content = "Datum;Pegel\nTT.MM.JJJJ;cm\n" + "".join(f"{day}.01.2020;{day % 3}\n" for day in range(10, 30))
    with pytest.raises(InputError, match="Set header to 1"):
        load(content)
    assert load(content, header=1).schema.units == {"Pegel": "cm"}


def test_numbers_above_units_are_names(load):
    assert load("time,10,20,30\nUTC,m,K,s\n" + body()).schema.units == {"10": "m", "20": "K", "30": "s"}


def test_a_first_row_with_a_bad_cell_is_no_part_of_the_header(load):
    with pytest.raises(InputError, match="'high' on line 2"):
        load("t,x\n1,high\n2,1.5\n3,0.5\n4,2.5\n")
