"""Writes rows in each format, and reads them back."""

import csv
import io
import json
from dataclasses import replace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from nemo_opsa.config.data import Source
from nemo_opsa.data import load_examples


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def delimited(cells, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(cells)
    return text.getvalue()


def jsonl(rows, **options):
    return "".join(json.dumps(row, **{"ensure_ascii": False, **options}) + "\n" for row in rows)


def parquet(rows):
    data = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), data)
    return data.getvalue()


def xlsx(**sheets):
    workbook, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, cells in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in cells:
            sheet.append(row)
    workbook.save(data)
    return data.getvalue()


def save(folder, content, name="rows.jsonl", **options):
    """`content` is a file's text or bytes, or rows to write as JSONL."""
    content = jsonl(content) if isinstance(content, list) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Source(path=str(folder / name), **options)


def load(folder, content, name="rows.jsonl", **options):
    """The examples without their origins, which differ from one format to the next."""
    return [replace(example, origin="") for example in load_examples(save(folder, content, name, **options))]


def asked(examples):
    return [example.prompt[-1]["content"] for example in examples]
