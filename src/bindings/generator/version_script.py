"""The linker's version script: a node for each minor version, with the functions that it added."""

from __future__ import annotations

from . import text
from .model import Abi, node_name


def render(abi: Abi) -> str:
    out = [f"/* {text.NOTICE} */"]
    parent = ""
    for version in abi.releases:
        added = sorted(name for name in abi.header.functions if abi.function_since(name) == version)
        out += ["", f"{node_name(version)} {{"]
        if added:
            out += ["    global:", *(f"        {name};" for name in added)]
        out += [f"}} {parent};"] if parent else ["    local:", "        *;", "};"]
        parent = node_name(version)
    return text.lines(out)
