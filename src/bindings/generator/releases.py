"""Reads the current header beside the frozen copy of each earlier minor version's."""

from __future__ import annotations

from pathlib import Path

from .conventions import BLOCKING_WORDS
from .model import Abi, Header, HeaderError, Version
from .parser import parse

HEADER = "gpuevent/gpuevent.h"


def read(path: Path) -> Header:
    return parse(path.read_text(encoding="utf-8"))


def load(root: Path) -> Abi:
    header = read(root / "include" / HEADER)
    for function in header.functions.values():
        if function.blocking is None:
            words = ", ".join(BLOCKING_WORDS)
            raise HeaderError(f"the comment on {function.name} must start with one of {words}")

    major, minor, _ = header.version
    releases: dict[Version, Header] = {}
    for earlier in range(minor):
        # Without it, that release's functions would move to a later version node.
        copy = f"tests/abi/v{major}.{earlier}/{HEADER}"
        if not (root / copy).exists():
            raise HeaderError(f"copy the header that {major}.{earlier} was released with to {copy}")
        releases[major, earlier] = read(root / copy)
    releases[major, minor] = header
    return Abi(header, releases)
