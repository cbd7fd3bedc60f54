"""Data in memory. It reaches the engine's reader as JSON Lines, so it means what such a file would."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import _engine
from .._core import Error
from ._json_lines import as_json_line, main, plain_value

# A file, a folder, a pattern or a list of them; or rows: a `datasets` data set, a data frame, dictionaries.
Data = str | os.PathLike[str] | Iterable[Any]

READER = f"import sys; sys.path[:] = {[*map(str, sys.path)]!r}; from {main.__module__} import main; main()"
_engine.set_helper_command("grille-read-arrow", [sys.executable, "-c", READER])


def frame_rows(name: str, data: Any) -> list[Any] | None:
    """Of a table of pyarrow, polars or pandas."""
    if hasattr(data, "to_pylist"):
        return list(data.to_pylist())
    if hasattr(data, "iter_rows"):
        return list(data.iter_rows(named=True))
    if not (hasattr(data, "columns") and hasattr(data, "to_dict")):
        return None
    if not data.columns.is_unique:
        raise Error(f"{name}: two columns have one name.")
    return list(data.to_dict("records"))


def rows_of(name: str, data: Any) -> Iterable[Any]:
    if (rows := frame_rows(name, data)) is not None:
        return rows
    if isinstance(data, Mapping):
        if any(hasattr(column, "features") for column in data.values()):
            raise Error(f"{name} holds the splits {', '.join(data)}. Choose one.")
        if any(isinstance(column, str) or not hasattr(column, "__len__") for column in data.values()):
            raise Error(f"{name}: a dictionary must hold a list for each column.")
        if len({len(column) for column in data.values()}) > 1:
            raise Error(f"{name}: its columns differ in length.")
        return (dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True))
    if not isinstance(data, Iterable):
        raise TypeError(f"{name} must be a path, a list of paths, or rows, not {type(data).__name__}.")
    # A data set may be set to give each row as a table.
    return (row for item in data for row in frame_rows(name, item) or [item])


def is_paths(data: Any) -> bool:
    items = data if isinstance(data, (list, tuple)) and data else [data]
    if not all(isinstance(item, (str, os.PathLike)) for item in items):
        return False
    if (
        items is data
        and " " in str(items[0])
        and not os.path.isdir(os.path.dirname(items[0]))
        and not os.path.exists(items[0])
    ):
        raise Error(f'there is no file {str(items[0])[:60]!r}. For a list of texts, pass {{"text": texts}}.')
    return True


@contextlib.contextmanager
def as_path(name: str, data: Data) -> Iterator[str]:
    """What the engine calls `data`. Messages name rows in memory `name`, and count them as lines."""
    if is_paths(data):
        paths: Any = data if isinstance(data, (list, tuple)) else [data]
        yield _engine.shard_list([os.fspath(path) for path in paths])
        return
    with tempfile.TemporaryDirectory(prefix="grille-") as folder:
        path = Path(folder, f"{name}.jsonl")
        with path.open("w") as file:
            for row in rows_of(name, data):
                if not isinstance(row, (Mapping, str)):
                    raise TypeError(f"{name}: a row must be a dictionary, not {type(row).__name__}.")
                file.write(as_json_line(row))
        try:
            yield str(path)
        except Error as error:
            raise Error(str(error).replace(str(path), name)) from None


def texts_of(name: str, data: Any, text_column: str | None) -> list[str]:
    """`data` is texts, or rows that hold them."""
    if isinstance(data, str):
        raise TypeError(f"{name} must be a list of strings, not one string.")
    rows = list(rows_of(name, data))
    if not any(isinstance(row, Mapping) for row in rows):
        if text_column is not None:
            raise Error(f"{name} has no columns, so text_column does not apply.")
        return rows
    with as_path(name, rows) as path:
        return _engine.read_texts(path, text_column or "", "")[0]


def pairs_of(
    name: str, data: Any, text_column: str | None, pair_column: str | None
) -> tuple[list[str], list[str]]:
    """The texts, and their second texts or none. `data` may also be pairs of texts."""
    if pair_column is None and not isinstance(data, str):
        data = list(rows_of(name, data))
        if any(isinstance(row, Mapping) and "text_pair" in row for row in data):
            pair_column = "text_pair"  # as in transformers' pipeline
    if pair_column is not None:
        with as_path(name, rows_of(name, data)) as path:
            return _engine.read_texts(path, text_column or "", pair_column)
    rows = texts_of(name, data, text_column)
    if not any(isinstance(row, (tuple, list)) for row in rows):
        return rows, []
    if not all(isinstance(row, (tuple, list)) and len(row) == 2 for row in rows):
        raise Error(f"{name}: either each row is a pair of two texts, or none is.")
    return [row[0] for row in rows], [row[1] for row in rows]


def columns_of(
    name: str, rows: Any, text_column: str | None, template: str
) -> tuple[list[str], list[dict[str, str]]] | None:
    """The texts and what else fills the template, if that names another column of the rows."""
    if "{" not in template.replace("{text}", "") or not any(isinstance(row, Mapping) for row in rows):
        return None
    with as_path(name, rows) as path:
        return _engine.read_columns(path, text_column or "", template)


def as_chat(
    messages: Any, system: str | None, variables: Mapping[str, Any] | None, name: str = "chat"
) -> _engine.Chat:
    """From a user's message, a list of messages, or a row that has them."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if isinstance(messages, Mapping) and "messages" in messages:
        variables = {key: own for key, own in messages.items() if key == "tools"} | dict(variables or {})
        messages = messages["messages"]
    own = [messages] if isinstance(messages, Mapping) else list(messages)
    if system is not None and any(isinstance(one, Mapping) and one.get("role") == "system" for one in own):
        raise Error(f"{name}: it has a system message already. Leave out `system`.")
    first = [] if system is None else [{"role": "system", "content": system}]
    try:
        text = json.dumps(
            {**(variables or {}), "messages": first + own}, default=plain_value, ensure_ascii=False
        )
        return _engine.Chat(text.encode().decode(), name)
    except UnicodeEncodeError as error:
        raise Error(f"{name} is not valid Unicode: {error}") from None


def checked_strings(name: str, values: list[Any]) -> list[str]:
    for index, value in enumerate(values):
        if not isinstance(value, str):
            raise TypeError(f"{name}[{index}] must be a string, not {type(value).__name__}.")
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise Error(f"{name}[{index}] is not valid Unicode: {error}") from None
    return values
