"""Checks that the public structs and enums are laid out as they were when last released.

Usage: python3 layout.py [--record]    With --record it rewrites layout.txt, which is for making a release.

A struct that starts with its size may grow, by fields that lie wholly past its recorded size. One in the padding at its
end would be read from whatever an older program left there.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

RECORD = Path(__file__).with_suffix(".txt")
INCLUDE = Path(__file__).resolve().parents[2] / "include"


def field_names(body):
    for declaration in body.split(";")[:-1]:
        pointer = re.search(r"\(\*(\w+)\)", declaration)
        yield from [pointer[1]] if pointer else re.findall(r"(\w+)\s*(?:\[\w*\])?\s*(?:,|$)", declaration)


def expressions(headers):
    """Gives a name and a C expression for each number that a compiled program counts on."""
    for kind, body, name in re.findall(r"typedef (struct|enum)[\w ]+\{(.*?)\} (\w+);", headers, re.DOTALL):
        yield name, f"sizeof({name})"
        if kind == "enum":
            yield from ((enumerator, enumerator) for enumerator in re.findall(r"TN_\w+", body))
            continue
        for field in field_names(body):
            yield f"{name}.{field}", f"offsetof({name}, {field})"
            yield f"{name}.{field}.bytes", f"sizeof((({name} *)0)->{field})"


def measure():
    paths = sorted(INCLUDE.glob("tenon/*.h"))
    headers = re.sub(r"/\*.*?\*/", "", "".join(path.read_text(encoding="utf-8") for path in paths), flags=re.DOTALL)
    source = "".join(f"#include <tenon/{path.name}>\n" for path in paths) + "int main(void) {\n"
    source += "".join(f'printf("{name} %d\\n", (int){number});\n' for name, number in expressions(headers)) + "}\n"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", f"-I{INCLUDE}", "-xc", "-", "-o", f"{folder}/measure"], input=source.encode(), check=True)
        return subprocess.run([f"{folder}/measure"], stdout=subprocess.PIPE, text=True, check=True).stdout


def numbers(listing):
    return {name: int(number) for name, number in map(str.split, listing.splitlines())}


def breaks(released, now):
    for name, number in released.items():
        has_grown = f"{name}.size" in released and now.get(name, 0) > number
        if now.get(name) != number and not has_grown:
            yield f"{name} was {number}, and is now {now.get(name, 'gone')}"
    for name in now.keys() - released.keys():
        struct, *field = name.split(".")
        if len(field) == 1 and now[name] < released.get(struct, 0):
            yield f"the new {name} lies within the first {released[struct]} bytes; make it _Alignas(8)"


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        RECORD.write_text(measure())
    sys.exit("\n".join(breaks(numbers(RECORD.read_text()), numbers(measure()))) or None)
