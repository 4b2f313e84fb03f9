"""Replaces functions inside JAX."""

import functools
from collections.abc import Callable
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
