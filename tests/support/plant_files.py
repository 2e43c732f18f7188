"""Write small plant files and read them back."""

import numpy as np
import openpyxl
import pandas as pd

from softsense_trainer.reading import ReadOptions, read_table


def save(path, content):
    """Write text, bytes, or a workbook given as {sheet: rows}."""
    if isinstance(content, dict):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in content.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(list(row))
        book.save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_files(folder, *contents, **options):
    """Read files that are given as their content, or as (name, content)."""
    named = [
        each if isinstance(each, tuple) else (f"file{number}.csv", each)
        for number, each in enumerate(contents, 1)
    ]
    paths = [save(folder / name, content) for name, content in named]
    return read_table(paths, ReadOptions(**options))


def as_csv(times, **columns):
    return pd.DataFrame(columns, pd.Index(times, name="time")).to_csv()


def columns_of(table):
    """Return plain lists, with None for a missing value."""
    return {
        name: [None if np.isnan(value) else value for value in column]
        for name, column in table.frame.items()
    }


def times_of(table):
    return [str(time) for time in table.frame.index]


def notes_of(table):
    return "\n".join(note.line() for note in table.notes)
