"""Checks the names, paths and links in the manual, and that the tutorial shows its program. Run from the top folder."""

import re
import sys
from pathlib import Path

# Whole names only: not a prefix such as `tn_`, nor a pattern such as `tn_NAME`.
API_NAME = re.compile(r"\b(?:tn_[a-z0-9_]*[a-z0-9]|TN_[A-Z0-9_]*[A-Z0-9])\b")
SOURCE_PATH = re.compile(r"`((?:src|tests|include|examples|bench|scripts|checks|cli|cmake|fuzz)/[a-z0-9_./-]*)`")
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(path):
    return Path(path).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_page(page, declared):
    text = read(page)
    for name in sorted(set(API_NAME.findall(text)) - declared):
        yield f"{page}: no header declares {name}"
    for path in SOURCE_PATH.findall(text):
        if not Path(path).exists():
            yield f"{page}: there is no {path}"
    for target in re.findall(r"(?<!\\)\]\(([^):]+)\)", re.sub(r"`[^`]*`", "", CODE_BLOCK.sub("", text))):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            yield f"{page}: the link to {target} leads nowhere"


def check_tutorial():
    shown = "".join(code for language, code in CODE_BLOCK.findall(read("docs/tutorial.md")) if language == "c")
    program = read("examples/tutorial.c").split("\n", 1)[1]
    if shown.split() != program.split():
        yield "the C in docs/tutorial.md is not examples/tutorial.c"


def main():
    headers = "".join(read(path) for path in Path("include/tenon").glob("*.h"))
    declared = set(API_NAME.findall(re.sub(r"/\*.*?\*/", "", headers, flags=re.DOTALL)))
    pages = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
    problems = [problem for page in pages for problem in check_page(page, declared)] + list(check_tutorial())
    problems += [f"README.md does not link to {page}" for page in pages[1:] if f"({page}" not in read(pages[0])]
    sys.exit("\n".join(problems) or None)


main()
