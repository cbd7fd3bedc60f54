"""Rows as JSON Lines, whichever library made them. It needs nothing of the engine's extension."""

import contextlib
import itertools
import json
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any


def plain_value(value: Any) -> Any:
    if isinstance(value, bytes):  # old Parquet files keep texts so
        with contextlib.suppress(UnicodeDecodeError):
            return value.decode()
        return None
    if hasattr(value, "tolist"):
        return value.tolist()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return dict(value) if isinstance(value, Mapping) else str(value)


def as_json_line(row: Any) -> str:
    return json.dumps(row, default=plain_value) + "\n"


def batches_in(pyarrow: Any, file: Any) -> Iterator[Any]:
    start = file.read(6)
    file.seek(0)
    if start.startswith(b"PAR1"):
        yield from pyarrow.parquet.ParquetFile(file, page_checksum_verification=True).iter_batches(1024)
    elif start == b"ARROW1":
        reader = pyarrow.ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from pyarrow.ipc.open_stream(file)


def tag_names(schema: Any) -> dict[str, list[str]]:
    """Of each column that `datasets` stored as a list of ClassLabels."""
    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = stored.get("info", {}).get("features", {})
    inner = {name: own[0] if isinstance(own, list) else own.get("feature") for name, own in features.items()}
    return {
        name: own["names"]
        for name, own in inner.items()
        if isinstance(own, dict) and own.get("_type") == "ClassLabel" and "names" in own
    }


def convert() -> str:
    """Returns what went wrong, if anything."""
    try:
        import pyarrow.parquet
    except ImportError:
        return "Parquet and Arrow need pyarrow. Run pip install pyarrow."
    file = sys.stdin.buffer
    try:
        file.seek(0)
        for batch in batches_in(pyarrow, file):
            if len(set(batch.schema.names)) < batch.num_columns:
                return "two columns have one name."
            for index, column in enumerate(batch.columns):
                if column.type == pyarrow.float32():  # 0.1 would become 0.10000000149
                    batch = batch.set_column(
                        index, batch.schema.names[index], column.cast("string").cast("float64")
                    )
            rows, names = batch.to_pylist(), tag_names(batch.schema)
            for row, (column, own) in itertools.product(rows, names.items()):
                tags = row.get(column) or []
                row[f"__names_of_{column}"] = [own[tag] if tag in range(len(own)) else None for tag in tags]
            sys.stdout.buffer.write("".join(map(as_json_line, rows)).encode())
    except (pyarrow.ArrowException, OSError) as error:
        return "pyarrow cannot read it: " + " ".join(str(error).split())
    return ""


def main() -> None:
    """grille-read-arrow: from a Parquet or Arrow file on standard input to lines on standard output."""
    fault = convert()
    sys.stdout.flush()
    print(fault, file=sys.stderr, flush=True)
    # A thread of pyarrow's that still holds the file would abort the interpreter as it shuts down.
    os._exit(1 if fault else 0)
