"""Prints docs/api.md, the reference that is made of the public headers. `make docs` runs it.

A header opens with a comment on its topic. After that, a comment documents the declarations up to the next comment or
empty line, and `/* ---- Words ---- */` starts a section. A declaration with no comment is an error.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

HEADERS = Path(__file__).resolve().parent.parent / "include" / "tenon"
# Headers that are not named here come last.
TOPICS = {
    "Values": "base error scope tensor group",
    "Functions": "function jit transform control",
    "Arrays and networks": "elementwise array random nn quantize optim",
    "XLA's operations": "ops linalg reduce effects builder",
    "Devices": "device sharding replicas channels mpi",
    "Files and other languages": "checkpoint stablehlo standalone dispatch dlpack",
}
INTRODUCTION = """# API reference

`make docs` writes this page from the headers in `include/tenon/`. [Concepts](concepts.md#the-apis-conventions) has the
conventions that they share, and [names](names.md) finds a function by its name in NumPy or JAX.
"""
PIECE = re.compile(r"^/\*(?P<comment>.*?)\*/\n|^(?P<code>(?:(?!/\*)[^\n]+\n)+)|^\n", re.MULTILINE | re.DOTALL)


def escaped(words: str) -> str:
    """Sets the API's names as code, and keeps Markdown from reading anything into the rest."""
    pieces = re.split(r"(`[^`]*`|\b(?:tn|TN|TENON)_\w+(?:\((?:[^()`]|\([^()]*\))*\))?)", words)
    return "".join(
        f"`{piece.strip('`')}`" if index % 2 else re.sub(r"[*<|~\\]|(?<!\w)_|\](?=\()", r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
    )


def prose(comment: str) -> str:
    lines = [re.sub(r"^ \* ?", "", line).rstrip() for line in comment.strip().splitlines()]
    paragraphs = "\n".join(lines).strip().split("\n\n")
    return "\n\n".join(f"```text\n{text}\n```" if text.startswith("  ") else escaped(text) for text in paragraphs)


def as_c_sees_it(header: str) -> str:
    """Without guards, includes, what is only for C++, and the bodies of macros that take arguments."""
    header = header.replace("\\\n", "")
    header = re.sub(r"#ifdef __cplusplus\n.*?#else\n(.*?)#endif\n", r"\1", header, flags=re.DOTALL)
    header = re.sub(r"^#(include|ifndef|endif|define (TENON_\w+_H|TN_API|TN_OPEN_ENUM))\b.*\n", "", header, flags=re.M)
    header = re.sub(r"^struct \w+;\n| TN_OPEN_ENUM", "", header, flags=re.MULTILINE)
    return re.sub(r"^(#define \w+\([^)]*\)).*", r"\1", header, flags=re.MULTILINE)


def declarations(code: str) -> str:
    exported = "TN_API "
    lines = [line.removeprefix(exported) for line in code.splitlines()]
    # A function's later lines were indented to clear that word.
    return "\n".join(
        line[len(exported) :] if line.startswith(" " * 16) and exported in code else line for line in lines
    )


def describe(path: Path) -> Iterator[str]:
    topic, rest = path.read_text(encoding="utf-8").removeprefix("/*").split("*/\n", 1)
    yield f"### {path.name}"
    yield prose(topic)
    comment = None
    for piece in PIECE.finditer(as_c_sees_it(rest)):
        if piece["code"]:
            if not comment and "TN_API" in piece["code"]:
                sys.exit(f"{path.name}: this needs a comment directly above it:\n{piece['code']}")
            yield f"```c\n{declarations(piece['code'])}\n```"
        if comment:
            yield prose(comment)
        comment = piece["comment"]
        if comment and comment.startswith(" ----"):
            title, _, note = comment.strip(" -").partition(". ")
            yield f"#### {escaped(title)}"
            comment = note


def reference() -> Iterator[str]:
    unplaced = {path.stem: path for path in sorted(HEADERS.glob("*.h")) if path.stem != "tenon"}
    topics = {
        title: [unplaced.pop(name) for name in names.split() if name in unplaced] for title, names in TOPICS.items()
    }
    topics |= {"Others": list(unplaced.values())} if unplaced else {}
    rows = [
        f"| {title} | {', '.join(f'[{path.name}](#{path.stem}h)' for path in paths)} |"
        for title, paths in topics.items()
    ]
    yield "\n".join([INTRODUCTION, "| Topic | Headers |", "| --- | --- |", *rows])
    for title, paths in topics.items():
        yield f"## {title}"
        for path in paths:
            yield from describe(path)


if __name__ == "__main__":
    sys.stdout.buffer.write(("\n\n".join(reference()) + "\n").encode())
