"""Reads what gpuevent.h declares. As a program, prints `symbols` or `layout` for freezing."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
INCLUDE = ROOT / "include"
HEADER = INCLUDE / "gpuevent" / "gpuevent.h"
CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))


def output(*command):
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, env=environment)


def code(path):
    """A C or C++ file without its comments and the contents of its strings, but for includes."""
    pieces = r"""(#include "[^"]*")|/\*.*?\*/|//[^\n]*|R"(\w*)\(.*?\)\2"|'(?:\\.|[^'\\])'"""
    strings = r'|"(?:\\.|[^"\\\n])*"'
    text = path.read_text(encoding="utf-8")
    return re.sub(pieces + strings, lambda match: match[1] or " ", text, flags=re.DOTALL)


def functions(header=HEADER):
    return sorted(re.findall(r"\b(evt_\w+)\s*\(", code(header)))


def version():
    parts = dict(re.findall(r"#define EVT_VERSION_(\w+) (\d+)", code(HEADER)))
    return tuple(int(parts[name]) for name in ("MAJOR", "MINOR", "PATCH"))


def constants():
    return re.findall(r"#define (EVT_(?!API\b|VERSION_)\w+) ", code(HEADER))


def structs():
    """The field names of each struct, in order."""
    bodies = re.findall(r"typedef struct (\w+) \{(.*?)\}", code(HEADER), flags=re.DOTALL)
    return {name: re.findall(r"(\w+)(?:\[[^]]*\])?;", body) for name, body in bodies}


def layout():
    """As compiled: `CONSTANT value`, `struct size` and `struct.field offset size` lines."""
    prints = [f'printf("{name} %lld\\n", (long long)({name}));' for name in constants()]
    for struct, fields in structs().items():
        prints.append(f'printf("{struct} %zu\\n", sizeof({struct}));')
        prints += [
            f'printf("{struct}.{field} %zu %zu\\n", offsetof({struct}, {field}),'
            f" sizeof((({struct}*)0)->{field}));"
            for field in fields
        ]
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "layout.c"), Path(folder, "layout")
        body = "\n".join(prints)
        source.write_text(f"#include <stdio.h>\nint main(void) {{\n{body}\n}}\n")
        output(*CC, "-include", HEADER, source, "-o", program)
        return output(program).splitlines()


if __name__ == "__main__":
    print("\n".join({"symbols": functions, "layout": layout}[sys.argv[1]]()))
