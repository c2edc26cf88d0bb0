"""The Python package's table, laid out as `ruff format` would."""

from __future__ import annotations

import re

from . import text
from .model import TEXT, Abi, Function, Header, Struct

_WIDTH = 100
_TYPES = {
    "char": "c_char",
    "int32_t": "c_int32",
    "uint32_t": "c_uint32",
    "int64_t": "c_int64",
    "uint64_t": "c_uint64",
    "size_t": "c_size_t",
    "double": "c_double",
    "void*": "c_void_p",
    TEXT: "c_char_p",
}
_FUNCTION_CLASS = """\
class Function(NamedTuple):
    result: type
    arguments: tuple[type, ...]
    blocking: Literal["never", "driver", "gpu"]


_P = c_void_p  # a handle, or any other pointer
"""


def _type(header: Header, name: str) -> str:
    return "c_void_p" if name in header.handles else _TYPES[header.scalar(name)]


def _constants(header: Header) -> list[str]:
    out = [
        "class Status(IntEnum):",
        '    """Why a call failed: the library\'s EVT_ERROR_ values."""',
    ]
    out += ["", *(f"    {name} = {value}" for name, value in text.statuses(header).items()), "", ""]
    plain = (constant for constant in header.constants if constant.family != "error")
    out += [f"{text.short_name(constant)} = {text.number(constant.value)}" for constant in plain]
    out += ["", "# Families of constants, keyed by the rest of their names in lower case."]
    for family, members in text.choice_families(header).items():
        out += [f"{family.upper()} = {{", *(f'    "{c.member}": {c.value},' for c in members), "}"]
    return out


def _struct(header: Header, struct: Struct) -> list[str]:
    out = ["", "", f"class {text.class_name(struct.name)}(Structure):", "    _fields_ = ("]
    for field in struct.fields:
        array = f" * {field.length}" if field.length else ""
        out.append(f'        ("{field.name}", {_type(header, field.type)}{array}),')
    return [*out, "    )"]


def _function(header: Header, function: Function) -> list[str]:
    types = [
        "_P"
        if p.by_address or p.role == "text"
        else _type(header, p.type).replace("c_void_p", "_P")
        for p in function.parameters
    ]
    arguments = f"({', '.join(types)}{',' if len(types) == 1 else ''})"
    values = [_type(header, function.result), arguments, f'"{function.blocking}"']
    start = f'    "{function.name}": Function('
    line = f"{start}{', '.join(values)}),"
    return [line] if len(line) <= _WIDTH else [start, *(f"        {v}," for v in values), "    ),"]


def render(abi: Abi) -> str:
    header = abi.header
    body = _constants(header)
    for struct in header.structs.values():
        body += _struct(header, struct)
    body += ["", "", _FUNCTION_CLASS, "FUNCTIONS = {"]
    for function in header.functions.values():
        body += _function(header, function)
    body.append("}")

    used = sorted(set(re.findall(r"\bc_\w+", text.lines(body))))
    imports = ["from ctypes import (", *(f"    {name}," for name in ["Structure", *used]), ")"]
    imports += ["from enum import IntEnum", "from typing import Literal, NamedTuple"]
    return text.lines([f'"""{text.NOTICE}"""', "", *imports, "", "", *body])
