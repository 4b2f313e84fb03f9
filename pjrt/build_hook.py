"""Puts the plugin's library into the wheel. Hatchling runs this, for `pip install` and for `make wheel`."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "jax_plugins/tenon/libtenon_pjrt.so"
# `make wheel` names a folder in which it has built the library.
BUILT = os.environ.get("TENON_BUILD")


def run(*words: str | Path) -> None:
    subprocess.run(words, check=True)


def build_library(source: Path, build: Path) -> None:
    run("sh", source / "scripts/install_packages.sh", "gcc", "libc6-dev", "libxxhash-dev")
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", "--log-level=WARNING", "-DTENON_PJRT_ONLY=ON")
    run("cmake", "--build", build, "--target", "tenon_pjrt")


class PluginHook(BuildHookInterface):  # type: ignore[misc]
    def dependencies(self) -> list[str]:
        return [] if BUILT else ["cmake>=3.20", "ninja"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = Path(tempfile.mkdtemp())
        build = Path(BUILT or self.scratch)
        if not BUILT:
            build_library(Path(self.root), build)
        stripped = self.scratch / "stripped.so"
        run("strip", "-o", stripped, build / "pjrt" / LIBRARY)
        build_data["force_include"][str(stripped)] = LIBRARY
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.scratch)
