"""Rows as JSON Lines, whichever library made them. It needs nothing of the engine's extension."""

import contextlib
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


def convert() -> str:
    """Returns what went wrong, if anything."""
    try:
        import pyarrow.parquet
    except ImportError:
        return "Parquet and Arrow need pyarrow. Install grille[parquet]."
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
            sys.stdout.buffer.write("".join(map(as_json_line, batch.to_pylist())).encode())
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
