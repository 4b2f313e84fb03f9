"""Makes Tenon a platform of JAX's, which JAX_PLATFORMS=tenon,cpu selects. JAX finds this package by itself."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import jax
from jax._src import source_info_util, xla_bridge

PLATFORM = "tenon"
OLDEST_JAX = (0, 10, 2)
LIBRARY = str(Path(__file__).with_name("libtenon_pjrt.so"))


def initialize() -> None:
    # With a priority below the CPU's and quiet failure, an installed wheel changes nothing until it is asked for.
    xla_bridge.register_plugin(PLATFORM, priority=-100, library_path=LIBRARY, factory=make_client)
    registration = xla_bridge._backend_factories[PLATFORM]
    registration.fail_quietly = True
    registration.experimental = False


def make_client() -> Any:
    if jax.__version_info__ < OLDEST_JAX:
        raise RuntimeError(f"Tenon needs JAX {'.'.join(map(str, OLDEST_JAX))} or later, not {jax.__version__}")
    adapt_jax()
    return xla_bridge.make_pjrt_c_api_client(PLATFORM)


@functools.cache
def adapt_jax() -> None:
    """JAX has no public way to give a new platform these. Each change leaves the other platforms as they were."""
    from . import callbacks, dlpack, libraries, lowering

    source_info_util.register_exclusion(str(Path(__file__).parent))  # so that errors show the user's line
    lowering.install()
    callbacks.install(ctypes.PyDLL(LIBRARY))
    dlpack.install()
    libraries.install()
