"""Check that jaxlib gives the same results for `tenon print`'s text of each program as for the program itself.

The programs are the .mlir files of a folder or a tar archive, such as openxla/stablehlo's stablehlo/testdata. Their
main functions take no arguments. Calls of that project's `check` operations are dropped first.
"""

import argparse
import functools
import re
import sys
import tarfile
from pathlib import Path

from checks import harness

# Lowerings such as that of a complex division may round differently once constants have moved.
EPSILONS = 4


def read_programs(place: Path) -> dict[str, str]:
    if place.is_dir():
        return {path.stem: path.read_text() for path in place.rglob("*.mlir")}
    programs = {}
    with tarfile.open(place) as archive:
        for member in archive:
            if member.name.endswith(".mlir") and (file := archive.extractfile(member)):
                programs[Path(member.name).stem] = file.read().decode()
    return programs


def check(tenon: str, text: str) -> None:
    program = "\n".join(line for line in text.splitlines() if "custom_call @check." not in line)
    printed = harness.run_tenon(tenon, "print", program=program)
    harness.run_tenon(tenon, "print", program=printed)
    harness.compare(harness.run_on_jaxlib(printed, []), harness.run_on_jaxlib(program, []), EPSILONS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", help="the tenon program")
    parser.add_argument("programs", type=Path, help="a folder or a tar archive")
    parser.add_argument("--only", default="", help="a regular expression for the programs' names")
    options = parser.parse_args()
    programs = sorted(read_programs(options.programs).items())
    return harness.run_checks(
        {
            name: functools.partial(check, options.tenon, text)
            for name, text in programs
            if re.search(options.only, name)
        }
    )


if __name__ == "__main__":
    sys.exit(main())
