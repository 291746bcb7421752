"""Climate records are often laid out with a row for each year and a column for each month."""

import numpy as np

from chaoscast_emulators.data.readers.table import Column, Table, loosely

MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def unfolded(table: Table) -> Table:
    """Such a table as one monthly series, named `value`. Any other table is returned as it is."""
    columns = table.columns[:13]
    names = tuple(loosely(column.name)[:3].lstrip("0") for column in columns[1:])
    years, *numbers = [column.numbers for column in columns if column.numbers is not None] or [np.empty(0)]
    # With numbers for names, or none, the table must be just that wide, and its years must follow one another.
    is_plain = len(table.columns) == 13 and names in (("",) * 12, tuple(map(str, range(1, 13))))
    is_plain = is_plain and bool(np.isin(years, range(1000, 3000)).all() and (np.diff(years) == 1).all())
    if len(numbers) < 12 or not (names == MONTH_NAMES or is_plain):
        return table
    series = [
        Column("year", np.repeat(years, 12)),
        Column("month", np.tile(np.arange(1.0, 13), len(table))),
        Column("value", np.column_stack(numbers).ravel(), columns[1].unit),
    ]
    note = "The 12 columns after the year were read as January to December of one series, and any others left out."
    return Table(series, lambda row: table.place(row // 12), [*table.notes, note])
