"""Replaces functions inside JAX and its libraries."""

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def wraps_attribute(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Decorates a function that takes the place of `owner.name`, and gets the original as its first argument."""
    original = getattr(owner, name)

    def install(wrapper: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def replacement(*arguments: Any, **keywords: Any) -> Any:
            return wrapper(original, *arguments, **keywords)

        setattr(owner, name, replacement)

    return install


def when_imported(name: str, adapt: Callable[[ModuleType], None]) -> None:
    """Adapts a module now if it is loaded, and else once it has been. It does not import it."""

    class Finder:
        def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(fullname, path, target) if fullname == name else None
            if spec:

                @wraps_attribute(spec.loader, "exec_module")
                def execute(original: Callable[[ModuleType], None], module: ModuleType) -> None:
                    original(module)
                    adapt(module)

            return spec

    if name in sys.modules:
        adapt(sys.modules[name])
    else:
        sys.meta_path.insert(0, Finder())
