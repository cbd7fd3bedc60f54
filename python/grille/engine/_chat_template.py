"""Renders chat templates as transformers does, in Jinja's sandbox, and finds the answers in what they write.

It needs nothing of the engine's extension. src/text/chat.cpp writes the requests and reads the results.
"""

import functools
import json
import os
import re
import secrets
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any

Message = dict[str, Any]
Render = Callable[[list[Message], bool], str]  # the flag is add_generation_prompt
Span = tuple[int, int]

# Digits survive a template's filters. No user's text holds these.
NONCE = str(secrets.randbelow(10**24) + 10**24)
MARK = f"{NONCE}99999"


class Refused(Exception):
    """With a message for the user."""


@functools.lru_cache(maxsize=8)
def compiled(source: str) -> Any:
    try:
        from jinja2 import ext, nodes, sandbox
    except ImportError:
        raise Refused("chat templates need Jinja. Run pip install jinja2.") from None

    class Generation(ext.Extension):
        """{% generation %} writes what it encloses. The answers are found without it."""

        tags = {"generation"}

        def parse(self, parser: Any) -> Any:
            line = next(parser.stream).lineno
            return nodes.Scope(
                parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line
            )

    def refuse(message: str) -> None:
        raise Refused(f"the chat template refuses it: {message}")

    def to_json(value: Any, ensure_ascii: bool = False, indent: Any = None, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)

    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, ext.loopcontrols]
    )
    environment.filters["tojson"] = to_json  # Jinja's own escapes HTML
    environment.globals.update(
        raise_exception=refuse, strftime_now=lambda form: datetime.now().strftime(form)
    )
    return environment.from_string(source)


def changed_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): changed_strings(own, change) for key, own in value.items()}
    if isinstance(value, list):
        return [changed_strings(own, change) for own in value]
    return change(value) if isinstance(value, str) else value


def renamed(value: Any) -> Any:
    """Tools, or calls of them, with a mark for each name."""
    if isinstance(value, dict):
        return {
            key: MARK if key == "name" and isinstance(own, str) else renamed(own)
            for key, own in value.items()
        }
    return [renamed(own) for own in value] if isinstance(value, list) else value


def check_tools(template: Any, variables: dict[str, Any]) -> None:
    """A template that knows of no tools would drop them in silence."""
    calls = [
        own | {"tool_calls": renamed(own["tool_calls"])} if own.get("tool_calls") else own
        for own in variables["messages"]
    ]
    for what, marked in (
        ("calls of tools", {"messages": calls}),
        ("tools", {"tools": renamed(variables["tools"])}),
    ):
        if variables | marked != variables and MARK not in template.render(variables | marked):
            raise Refused(
                f"the chat template leaves out its {what}. Take them out, or use a model that has tools."
            )


def with_content(messages: list[Message], turn: int, text: str, *, appends: bool = False) -> list[Message]:
    content = messages[turn].get("content")
    if isinstance(content, list):
        content = [*(content if appends else []), {"type": "text", "text": text}]
    else:
        content = (content or "") + text if appends else text
    return [*messages[:turn], messages[turn] | {"content": content}, *messages[turn + 1 :]]


def open_text(render: Render, messages: list[Message]) -> str:
    """What the model continues: a new answer, or the last message if that is one."""
    if messages[-1]["role"] != "assistant":
        return render(messages, True)
    text, found, rest = render(
        with_content(messages, len(messages) - 1, f"{MARK} ", appends=True), False
    ).rpartition(MARK)
    if not found:
        raise Refused("the chat template leaves out the last answer, so it cannot be continued.")
    return text if rest.startswith(" ") else text.rstrip()  # the template trims


def answer_span(
    render: Render, messages: list[Message], turn: int, text: str, special: re.Pattern[str]
) -> Span:
    """From the end of the generation prompt, through the end marker.

    A template may write a turn differently once others follow. So the content is found by putting a mark in
    its place in the whole chat, and what ends it is what follows the mark both there and when the turn is the
    last.
    """
    marked = with_content(messages, turn, MARK)
    before, *afters = render(marked, False).split(MARK)
    prompt = render(messages[:turn], True) if turn > 0 else None
    start = len(prompt) if prompt is not None and text.startswith(prompt) else None
    calls = bool(messages[turn].get("tool_calls"))
    if not afters and calls and start is not None:
        return start, len(os.path.commonprefix([render(messages[: turn + 1], False), text]).rstrip())
    before_as_last, _, after_as_last = render(marked[: turn + 1], False).partition(MARK)
    if start is None and text.startswith(before):
        lead = before_as_last[len(prompt) :] if prompt and before_as_last.startswith(prompt) else ""
        start = len(before.removesuffix(lead))
    if start is None or len(afters) != 1 or not text[start:].endswith(afters[0]):
        raise Refused(
            f"the answer in message {turn + 1} cannot be found in what the chat template writes: it is left "
            "out, repeated, or changes the text around it. Train on prompt and completion as strings."
        )
    ending = os.path.commonprefix([afters[0], after_as_last])
    marker = None if calls else special.search(ending)
    return start, len(text) - len(afters[0]) + (marker.end() if marker else len(ending.rstrip() or ending))


class Renderer:
    def __init__(self, templates: dict[str, str], variables: dict[str, Any], special: list[str]) -> None:
        self.templates, self.variables = templates, variables
        self.spellings = sorted(filter(None, special), key=len, reverse=True)
        self.special = re.compile("|".join(map(re.escape, self.spellings)) or "(?!)")

    def result(self, chat: dict[str, Any], is_open: bool) -> dict[str, Any]:
        """Special tokens that the chat spells are hidden while it renders, which tells where they end up."""
        hidden = changed_strings(
            chat,
            lambda own: self.special.sub(lambda found: f"{NONCE}{self.spellings.index(found[0]):05}", own),
        )
        text, spans = self.text_and_answers(hidden, is_open)
        literal = [len(self.restored(text[: found.start()])) for found in re.finditer(NONCE, text)]
        if hidden != chat and self.restored(text).decode() != self.text_and_answers(chat, is_open)[0]:
            raise Refused("a message spells a special token that the chat template acts on. Take it out.")
        return {
            "text": self.restored(text).decode(),
            "literal": [(at, at + 1) for at in literal],
            "answers": [[len(self.restored(text[:at])) for at in span] for span in spans],
        }

    def restored(self, text: str) -> bytes:
        return re.sub(NONCE + r"(\d{5})", lambda found: self.spellings[int(found[1])], text).encode()

    def text_and_answers(self, chat: dict[str, Any], is_open: bool) -> tuple[str, list[Span]]:
        name = "tool_use" if chat.get("tools") is not None and "tool_use" in self.templates else "default"
        if name not in self.templates:
            raise Refused(f"none of the chat templates {', '.join(self.templates)} is called default.")
        template = compiled(self.templates[name])
        variables = self.variables | {"tools": None, "documents": None} | chat

        def render(messages: list[Message], prompts: bool) -> str:
            return str(template.render(variables | {"messages": messages, "add_generation_prompt": prompts}))

        check_tools(template, variables | {"add_generation_prompt": False})
        messages = chat["messages"]
        if is_open:
            return open_text(render, messages), []
        text = render(messages, False)
        turns = [n for n, own in enumerate(messages) if own["role"] == "assistant" and own.get("weight") != 0]
        return text, [answer_span(render, messages, turn, text, self.special) for turn in turns]


def render_request(request: bytes) -> bytes:
    """One result for each chat, up to the first that is an error."""
    given = json.loads(request)
    renderer = Renderer(given["templates"], given["variables"], given["special"])
    results: list[dict[str, Any]] = []
    try:
        for chat in given["chats"]:
            results.append(renderer.result(chat, given["is_open"]))
    except Refused as error:
        results.append({"error": str(error)})
    except Exception as error:  # a template can raise any
        cause = f"the chat template fails on it: {type(error).__name__}: {error}."
        if not all(isinstance(own.get("content"), str) for own in given["chats"][len(results)]["messages"]):
            cause += " Many templates need each message's content as one string."
        results.append({"error": cause})
    return json.dumps(results).encode()


def main() -> None:
    """grille-render-chat: from a request in the file on standard input to its results."""
    sys.stdin.buffer.seek(0)
    sys.stdout.buffer.write(render_request(sys.stdin.buffer.read()))
