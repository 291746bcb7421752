"""Climate records are often laid out with a row for each year and a column for each month."""

import numpy as np

from chaoscast_emulators.data.readers.table import Column, Table, loosely

MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def unfolded(table: Table) -> Table:
    """Such a table as one monthly series, named `value`. Any other table is returned as it is."""
    columns = table.columns[:13]
    if tuple(loosely(column.name)[:3] for column in columns[1:]) != MONTH_NAMES:
        return table
    years, *months = (column.numbers for column in columns)
    numbers = [month for month in months if month is not None]
    if years is None or len(numbers) < 12:
        return table
    series = [
        Column("year", np.repeat(years, 12)),
        Column("month", np.tile(np.arange(1.0, 13), len(table))),
        Column("value", np.column_stack(numbers).ravel(), columns[1].unit),
    ]
    note = "The columns January to December were read as one monthly series, and any after them left out."
    return Table(series, lambda row: table.place(row // 12), [*table.notes, note])
