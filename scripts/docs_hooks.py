"""Where MkDocs must be told to read the manual as a git host does."""

import re
from typing import Any


def on_page_markdown(markdown: str, **_: Any) -> str:
    """In a table, GitHub's Markdown needs a backslash before a bar in code, and MkDocs would print it."""

    def unescape(row: re.Match[str]) -> str:
        return re.sub(r"`[^`]*`", lambda code: code[0].replace("\\|", "|"), row[0])

    return re.sub(r"^\|.*", unescape, markdown, flags=re.MULTILINE)
