"""A C++ program that uses all that the public headers declare, written from clang's reading of them."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

START = """// Written by scripts/record-release. It must compile and link, and none of its uses is run.
// clang-format off
// NOLINTBEGIN
#include <cstdlib>
#include <type_traits>

{includes}
namespace grille::release {{
template <class T> T given() {{ std::abort(); }}
template <class T> void wanted(std::type_identity_t<T>) {{}}
}}

"""


def includes_of(folder: Path) -> str:
    return "".join(f"#include <{path.relative_to(folder)}>\n" for path in sorted(folder.rglob("*.h")))


def declarations_in(folder: Path) -> list[Node]:
    """The blocks of the namespace grille."""
    flags = "-std=c++20 -fsyntax-only -Xclang -ast-dump=json -Xclang -ast-dump-filter=grille -x c++ -"
    text = subprocess.check_output(
        ["clang++-19", f"-I{folder}", *flags.split()], input=includes_of(folder), text=True
    )
    nodes = json.loads("[" + text.replace("\n}\n{", "\n},\n{") + "]")
    return [node for node in nodes if (node["kind"], node.get("name")) == ("NamespaceDecl", "grille")]


def public_in(scope: Node) -> Iterator[Node]:
    is_public = scope.get("tagUsed") != "class"
    for node in scope.get("inner", []):
        if node["kind"] == "AccessSpecDecl":
            is_public = node["access"] == "public"
        elif is_public and not node.get("isImplicit") and not node.get("explicitlyDeleted"):
            yield node


def fields_of(record: Node) -> list[Node]:
    return [node for node in public_in(record) if node["kind"] == "FieldDecl"]


def recipe_fields(declarations: list[Node]) -> list[str]:
    """They are the keys of a recipe's file."""
    records = {
        node["name"]: fields_of(node)
        for block in declarations
        for space in public_in(block)
        if space.get("name") == "train"
        for node in public_in(space)
        if node.get("completeDefinition")
    }
    keys: list[str] = []
    for field in records["Recipe"]:
        table = records.get(field["type"]["qualType"])
        keys += [f"{field['name']}.{key['name']}" for key in table] if table else [field["name"]]
    return [key for key in keys if key != "source"]


def given(node: Node) -> str:
    return f"release::given<{node['type']['qualType']}>()"


def calls_of(function: Node, owner: str) -> Iterator[str]:
    """With all its arguments, and with only those that it needs."""
    parameters = [node for node in function.get("inner", []) if node["kind"] == "ParmVarDecl"]
    signature = function["type"]["qualType"]
    result, name = signature.partition("(")[0].strip(), function["name"]
    if function["kind"] == "CXXConstructorDecl":
        result, name = "void", f"(void){owner}"
    elif owner and function.get("storageClass") == "static":
        name = f"{owner}::{name}"
    elif owner:
        constant = "const " if re.search(r"\) const[\w &]*$", signature) else ""
        name = f"release::given<{constant}{owner}{'&&' if signature.endswith('&&') else '&'}>().{name}"
    for count in sorted({len(parameters), sum("init" not in node for node in parameters)}):
        call = f"{name}({', '.join(map(given, parameters[:count]))})"
        yield f"{call};" if result == "void" else f"release::wanted<{result}>({call});"


def uses_of(node: Node, owner: str = "") -> Iterator[str]:
    kind, name = node["kind"], f"{owner}::{node.get('name')}".removeprefix("::")
    if kind in ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"):
        yield from calls_of(node, owner)
    elif kind == "FieldDecl":
        yield f"static_assert(std::is_same_v<decltype({name}), {node['type']['qualType']}>);"
    elif kind == "VarDecl":
        yield f"(void){name};"
    elif kind == "TypeAliasDecl":
        yield f"static_assert(std::is_same_v<{name}, {node['type']['qualType']}>);"
    elif kind == "EnumDecl":
        for index, value in enumerate(one for one in public_in(node) if one["kind"] == "EnumConstantDecl"):
            yield f"static_assert(static_cast<int>({name}::{value['name']}) == {index});"
    elif node.get("completeDefinition"):
        members, facts = list(public_in(node)), node["definitionData"]
        yield "{"
        for member in members:
            if member["kind"] in ("CXXRecordDecl", "EnumDecl", "TypeAliasDecl"):
                yield f"using {member['name']} = {name}::{member['name']};"
        if facts.get("isAggregate"):  # its fields keep their order
            yield f"(void){name}{{{', '.join(map(given, fields_of(node)))}}};"
        if facts.get("isAbstract"):  # it gains no method that must be written
            pure = [one for one in members if one.get("pure")]
            yield f"struct Own : {name} {{"
            for one in pure:
                signature = one["type"]["qualType"].replace("(", f" {one['name']}(", 1)
                yield f"{signature} override {{ std::abort(); }}"
            yield "};"
            yield "static_assert(!std::is_abstract_v<Own>);"
        for member in members:
            if not (facts.get("isAbstract") and member["kind"] == "CXXConstructorDecl"):
                yield from uses_of(member, name)
        yield "}"


def blocks_in(space: Node, name: str) -> Iterator[tuple[str, list[str]]]:
    nodes = list(public_in(space))
    yield name, [line for node in nodes if "parentDeclContextId" not in node for line in uses_of(node)]
    for node in nodes:
        if node["kind"] == "NamespaceDecl":
            yield from blocks_in(node, f"{name}::{node['name']}")


def program_using(declarations: list[Node], folder: Path) -> str:
    text = START.format(includes=includes_of(folder))
    blocks = [block for space in declarations for block in blocks_in(space, "grille") if block[1]]
    for index, (space, lines) in enumerate(blocks):
        body = "".join(f"  {line}\n" for line in lines)
        text += f"namespace {space} {{ void use_{index}() {{\n{body}}} }}\n\n"
    return text + "int main() {}\n// NOLINTEND\n"
