import io
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers import cells, lines

VALUES = np.array([[1.5, -2.25, 1030.125], [0.5, 3.75, 2040.5], [-4.125, 0.25, 1999.75], [2.5, 1.0, 3001.5]])
BODY = "".join(",".join(map(str, row)) + "\n" for row in VALUES)
PLAIN = "x,y,z\n" + BODY
SAVED = {
    "BOM and CRLF": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR alone": PLAIN.replace("\n", "\r"),
    "doubled line ends": PLAIN.replace("\n", "\r\r\n"),
    "UTF-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": PLAIN.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": PLAIN.replace(",", "  ").replace(".", ","),
    "semicolons and points": PLAIN.replace(",", ";"),
    "bars": PLAIN.replace(",", " | "),
    "aligned under comments": '# run "4\n% SI units\n' + PLAIN.replace(",", "   "),
    "aligned by tabs": PLAIN.replace(",", "\t").replace("0.5\t", "0.5\t\t"),
    "names in a comment": "# run 4\n# " + PLAIN,
    "title and empty rows": "Convection cell,,\n,,\n" + PLAIN + ",,\n\n",
    "metadata": "sep=,\nOperator,Ana\nRate,100\n\n" + PLAIN,
    "groups above the names": "wind,wind,heat\n" + PLAIN,
    "all quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in PLAIN.splitlines()),
    "trailing commas": PLAIN.replace("\n", ",\n"),
    "thousands": PLAIN.replace("1030.125", '"1,030.125"').replace("2040", "2\u202f040"),
    "minus signs and Fortran": PLAIN.replace("-", "−").replace("3.75", "+0.375D+01"),
    "remarks": "x,y,z,remark\n" + BODY.replace(".125\n", '.125,"two\nlines"\n'),
    "totals": PLAIN + "Total,2.75,8071.875\n",
    "a footer": PLAIN + "Mean,0.6875,2017.97\n\nSource: our own\nAll rights reserved,,\n",
    "statistics under labels": "tag,x,y,z\n"
    + "".join(f"r{n},{x},{y},{z}\n" for n, (x, y, z) in enumerate(VALUES))
    + "Mean,0.1,0.7,2018\nStd dev,2.5,2.1,697\nMax,2.5,3.75,3001.5\n",
    "a margin": "".join(f",{line}\n" for line in PLAIN.splitlines()),
    "a pandas index": pd.DataFrame(VALUES, columns=list("xyz")).to_csv(),
    "a printed frame": pd.DataFrame(VALUES, columns=list("xyz")).to_string(),
    "an index saved twice": pd.DataFrame(VALUES, columns=list("xyz")).reset_index().to_csv(),
    "R's row names": '"x" "y" "z"\n' + "".join(f'"{n + 1}" {x} {y} {z}\n' for n, (x, y, z) in enumerate(VALUES)),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, form):
    data = load(SAVED[form])
    assert (data.schema.variables, data.lengths.tolist()) == (("x", "y", "z"), [4])
    assert np.array_equal(data.states, VALUES)


@pytest.mark.parametrize("content", [BODY, "Convection cell\n" + BODY, "# measured in 2004\n" + BODY])
def test_columns_with_no_header_are_numbered(load, content):
    data = load(content)
    assert data.schema.variables == ("x0", "x1", "x2")
    assert np.array_equal(data.states, VALUES)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_numbers_that_pandas_gives_as_names_are_not_data(load, index, width):
    assert np.array_equal(load(pd.DataFrame(VALUES[:, :width]).to_csv(index=index)).states, VALUES[:, :width])


def test_a_first_row_that_happens_to_count_is_data(load):
    assert load("0,1\n0.5,3\n0.25,-1.5\n").states.tolist() == [[0, 1], [0.5, 3], [0.25, -1.5]]


def test_names_may_be_numbers(load):
    assert load("time,10,20\n0,1.5,2.5\n1,3.5,4.5\n").schema.variables == ("10", "20")


@pytest.mark.parametrize(
    "content",
    [
        "time (s),wind speed [m/s],T(°C)\n0,1.5,7\n2,2.5,3\n",
        "time（s）,wind speed（m/s）,T（°C）\n0,1.5,7\n2,2.5,3\n",
        "time,wind speed,T\ns,m/s,°C\n0,1.5,7\n2,2.5,3\n",
        "time,wind speed,T\n[s],[m/s],(°C)\n0,1.5,7\n2,2.5,3\n",
        "time (s)   wind speed [m/s]   T (°C)\n0   1.5   7\n2   2.5   3\n",
    ],
)
def test_units_are_taken_from_the_header(load, content):
    schema = load(content).schema
    assert (schema.units, schema.dt) == ({"time": "s", "wind speed": "m/s", "T": "°C"}, 2)


def test_brackets_that_are_part_of_a_name_stay(load):
    schema = load("sin(x),T (in),T (out)\n" + BODY).schema
    assert (schema.variables, schema.units) == (("sin(x)", "T (in)", "T (out)"), {})


def test_names_match_in_any_case_and_an_exact_one_wins(load):
    data = load("t,T,Wind_Speed [m/s]\n0,5,1.5\n2,3,2.5\n", time="t", variables="T", forcings="wind speed")
    assert (data.schema.variables, data.schema.forcings, data.schema.dt) == (("T",), ("Wind_Speed",), 2)


def test_one_column_with_decimal_commas(load):
    assert load("x\n1,5\n2\n-3,25\n").states.ravel().tolist() == [1.5, 2, -3.25]
    assert load("1,5\n2\n-3,25\n", decimal=",").states.ravel().tolist() == [1.5, 2, -3.25]


def test_whole_pairs_under_a_title_could_be_one_column_or_two(load):
    content = "Hares and lynx\n30,4\n47,6\n70,10\n"
    with pytest.raises(InputError, match="could be one number or two"):
        load(content)
    assert load(content, decimal=",").states.tolist() == [[30.4], [47.6], [70.1]]
    assert load("# " + content).states.tolist() == [[30, 4], [47, 6], [70, 10]]
    assert load("x\n30,4\n47,06\n").states.tolist() == [[30.4], [47.06]]


def test_a_lone_name_may_hold_a_comma(load):
    data = load('"Temp, air [K]","Rain,air",z\n' + BODY, variables=["Temp, air"], forcings="rain,air")
    assert (data.schema.variables, data.schema.forcings) == (("Temp, air",), ("Rain,air",))
    assert np.array_equal(data.states, VALUES[:, :1])
    with pytest.raises(InputError, match="one column or 2"):
        load('a,b,"a,b"\n' + BODY, variables="a,b")


@pytest.mark.parametrize("index", [[0, 1, 3, 5, 6, 8, 10, 12], [0, 1, 0, 0, 1, 0, 0, 0]])
def test_an_index_may_break_after_most_rows(load, index):
    data = load(pd.DataFrame({"x": np.sin(np.arange(8))}, index).to_csv())
    assert data.lengths.tolist() == [2, 1, 2, 1, 1, 1]


@pytest.mark.parametrize(("decimal", "first"), [(".", 1.234), (",", 1234)])
def test_an_ambiguous_mark_needs_the_option(load, decimal, first):
    content = "x;y\n1.234;5\n2.345;3\n"
    with pytest.raises(InputError, match=r"decimal: '1\.234' on line 2"):
        load(content)
    assert load(content, decimal=decimal).states[0, 0] == first


def test_another_encoding_needs_the_option(load):
    content = "T (°C)\n1.5\n2.5\n".encode("cp1252")
    with pytest.raises(InputError, match="windows-1252"):
        load(content)
    assert load(content, encoding="windows-1252").schema.units == {"T": "°C"}


@pytest.mark.parametrize("hole", ["", "NA", "n/a", "NaN", "#N/A", "-"])
@pytest.mark.parametrize("others", ["", ",7"])
def test_a_missing_value_parts_the_complete_stretches(load, hole, others):
    data = load("x" + others.replace("7", "y") + "\n" + "".join(f"{x}{others}\n" for x in (1.5, 0.5, hole, 4.5, 2.5)))
    assert (data.complete().states[:, 0].tolist(), data.complete().lengths.tolist()) == ([1.5, 0.5, 4.5, 2.5], [2, 2])
    assert data.missing_values == bool(others)
    assert data.notes


def test_empty_cells_between_tabs_keep_their_column(load):
    data = load("x\ty\tz\n1\t5\t3\n4\t2\t6\n\t8\t9\n7\t\t1\n2\t3\t4\n5\t1\t7\n", variables="z")
    assert data.states.ravel().tolist() == [3, 6, 9, 1, 4, 7]


def test_a_fill_value_is_refused_until_it_is_named(load):
    content = "x,y\n1.5,3\n2.5,1\n-999,2\n3.5,-9.99\n0.5,2\n1.5,1\n"
    with pytest.raises(InputError, match="missing: -999 on line 4"):
        load(content)
    assert load(content, missing="-999,-9.99").complete().lengths.tolist() == [2, 2]


def test_a_column_with_one_value_does_not_cost_the_other_rows(load):
    data = load('"u","y","Ts",\n3.25,5.2,4,\n3.24,5.3,,\n3.27,5.1,,\n\n')
    assert (data.schema.variables, len(data), data.notes) == (("u", "y"), 3, ("Left out as nearly empty: 'Ts'.",))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("x,y\n", {}, "no rows of numbers"),
        ("x,y\n1.5,2\n", {}, "1 row of data"),
        (PLAIN.replace("3.75", "high"), {}, "'high' on line 3, in the column 'y'"),
        (PLAIN.replace("1.5", "~1.5"), {}, "'~1.5' on line 2"),
        (BODY.replace("-2.25", "high"), {}, "'high' on line 1"),
        (PLAIN.replace("0.5,", "#DIV/0!,"), {}, "'#DIV/0!' on line 3"),
        (PLAIN + PLAIN, {}, "'x' on line 6"),
        ("x,y\n1.5,2 m\n2.5,3 m\n", {}, "'2 m' on line 2"),
        ("x,y\n1.5,a\n2.5,b\n", {"variables": "x,y"}, "'a' on line 2"),
        (PLAIN.replace("3.75", "inf"), {}, "infinite on line 3"),
        (PLAIN.replace("3.75", "3,75"), {}, "line 3 has 4 cells"),
        (PLAIN.replace(",3.75", "").replace(",", " "), {}, "line 3 has 2 cells"),
        ("x,y\n" + BODY, {}, "2 names"),
        (",,x\n0,0,1.5\n0,1,0.5\n1,0,2.5\n1,1,3.5\n", {}, "line 1 has 1 name,"),
        ("x,y,z,note\n" + BODY.replace("2040.5", '2040.5,"open'), {}, "line 3 is not closed"),
        ("x,x,z\n" + BODY, {}, "more than one column is named 'x'"),
        (PLAIN, {"variables": "w"}, "variables: the file has no column 'w'; it has x, y, z"),
        (PLAIN, {"variables": "x", "forcings": "X"}, "named more than once"),
        ("x,y\n1.5,3\n\n2.5,1\n\n0.5,2\n", {"trajectory": "y"}, "no two rows with values"),
        ("case,x\na,1.5\na,2.5\nb,0.5\nb,3.5\n", {}, "'case' seems to label 2 separate runs"),
        (",x\n3,1.5\n0,2.5\n2,0.5\n1,3.5\n", {}, "index 'x0' is out of order"),
        (b"\x1f\x8b\x08\x00", {}, "compressed"),
        (b"\x80\x04N.", {}, "pickle"),
        (b"1,2\n\x00\x00", {}, "NUL"),
        ("[[1,2],\n[3,4]]", {"suffix": ".json"}, "this kind is not read"),
        (PLAIN, {"max_bytes": 50}, "limit of 50 bytes"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(load, content, options, message):
    with pytest.raises(InputError, match=message):
        load(content, **options)


def test_a_file_of_many_blocks_keeps_every_bit_and_its_line_numbers(load):
    values = np.random.default_rng(0).standard_normal((40_000, 3)) * [1e-200, 1, 1e200]
    np.savetxt(text := io.StringIO(), values, "%.17g", ",", "\r\n", "x,y,z", comments="")
    assert np.array_equal(load(text.getvalue()).states, values)
    with pytest.raises(InputError, match="'oops' on line 40002"):
        load(text.getvalue() + "1,oops,2\n")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*',;\t \n\n\n"#.-:/e1205', "x", "time", "2004-01", "NA", "1.5,2\n"]), max_size=40))
def test_any_text_is_read_or_refused_with_a_sentence(load, pieces):
    try:
        data, refusal = load("".join(pieces)), None
    except InputError as error:
        refusal = error
    assert refusal.__cause__ is None if refusal else np.isfinite(data.states).all()


def test_true_and_false_are_numbers_only_when_asked_for(load):
    content = "x,on\n1.5,FALSE\n0.5,FALSE\n2.5,TRUE\n1.0,TRUE\n"
    assert load(content).schema.variables == ("x",)
    assert load(content, forcings="on").forcing.ravel().tolist() == [0, 0, 1, 1]


def test_a_file_with_no_header_may_begin_with_missing_values(load):
    data = load("nan,nan,nan\n" + BODY)
    assert (data.schema.variables, data.states.tolist()) == (("x0", "x1", "x2"), VALUES.tolist())


def test_a_label_on_every_row_does_not_make_the_last_a_summary(load):
    assert np.array_equal(load("x,y,z,statistic\n" + BODY.replace("\n", ",mean\n")).states, VALUES)


@pytest.mark.parametrize("others", ["0.5\n42000\n", "-3\n1100\n"])
def test_a_fill_value_is_noticed_in_a_column_of_wide_range(load, others):
    with pytest.raises(InputError, match="missing: -999 on line 4"):
        load(f"flow\n{others}-999\n{others}")


ODD_LINES = [
    "# note",
    "// note",
    "#1,2",
    "",
    " ",
    ",",
    '"7",8',
    "7,",
    ",8",
    "7,NA",
    " 7 , 8 ",
    "7,8,",
    "7,x",
    "7",
    "7,−8",
]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.integers(400, 459), st.sampled_from([*ODD_LINES, '7,"8\n\n"', "Total,8"]), max_size=3),
    st.sampled_from(",;\t "),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_how_a_file_is_cut_into_chunks_makes_no_difference(load, odd, delimiter, line_end):
    rows = ["x,y", *(odd.get(row, f"{row % 7}.5,{row % 5}") for row in range(460)), ""]
    content = line_end.join(rows).replace(",", delimiter)

    def outcome():
        try:
            data = load(content)
        except InputError as error:
            return str(error)
        return str(data.states.tolist()), data.bounds.tolist(), data.notes

    whole = outcome()
    with patch.object(lines, "_CHUNK_BYTES", 37), patch.object(cells, "_BLOCK_CELLS", 1):
        assert outcome() == whole


@pytest.mark.parametrize("rows", range(62, 66))
def test_the_end_of_a_block_changes_neither_a_footer_nor_a_label(load, rows):
    with patch.object(cells, "_BLOCK_CELLS", 1):
        assert len(load("tag,x\n" + "a,1.5\n" * rows + "Sum,96\nMean,1.5\n")) == rows
        assert len(load("tag,x\n" + "mean,1.5\n" * rows)) == rows


def test_a_table_on_its_side_gets_a_note(load):
    assert "2 times of 30 variables" in load(("1.5," * 29 + "2.5\n") * 2).notes[0]
