"""A row as a line of JSON, whichever library made its values."""

import contextlib
import json
from collections.abc import Mapping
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
