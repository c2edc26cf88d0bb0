"""The gem's tables."""

from __future__ import annotations

from . import text
from .model import TEXT, Abi, Field, Function, Header, HeaderError, Parameter

_TYPES = {
    "int32_t": "int32",
    "uint32_t": "uint32",
    "int64_t": "int64",
    "uint64_t": "uint64",
    "size_t": "size_t",
    "double": "double",
    "void*": "uint64",
    TEXT: "string",
}


def _type(header: Header, name: str) -> str:
    return "uint64" if name in header.handles else _TYPES[header.scalar(name)]


def _field(header: Header, field: Field) -> str:
    if field.length:
        return f":{field.name}, [:char, {field.length}]"
    # FFI cannot assign to a :string field.
    return f":{field.name}, :{'pointer' if field.type == TEXT else _type(header, field.type)}"


def _argument(header: Header, parameter: Parameter) -> str:
    return "pointer" if parameter.by_address else _type(header, parameter.type)


def _function(header: Header, function: Function) -> str:
    types = " ".join(_argument(header, parameter) for parameter in function.parameters)
    arguments = f"%i[{types}]" if types else "[]"
    result = _type(header, function.result)
    return f"{function.name}: [:{result}, {arguments}, :{function.blocking}]"


def _hash(name: str, pairs: list[str]) -> list[str]:
    return [f"{name} = {{", *text.indented(2, text.separated(pairs)), "}.freeze"]


def _constants(header: Header) -> list[str]:
    statuses = text.statuses(header)
    if list(statuses.values()) != list(range(len(statuses))):
        raise HeaderError("the statuses must be numbered in order, without a gap")
    families = text.choice_families(header)
    plain = (c for c in header.constants if c.family != "error")
    out = [f"{text.short_name(constant)} = {text.number(constant.value)}" for constant in plain]
    out += ["", "# Each at the index of its value.", "STATUSES = %i["]
    out += [*text.indented(2, statuses), "].freeze"]
    out += ["", "# Families of constants, keyed by the rest of their names."]
    for family, members in families.items():
        out += _hash(family.upper(), [f"{c.member}: {text.number(c.value)}" for c in members])
    return out


def render(abi: Abi) -> str:
    header = abi.header
    body = _constants(header)
    for struct in header.structs.values():
        fields = text.separated(_field(header, field) for field in struct.fields)
        body += ["", f"# {struct.name}", f"class {text.class_name(struct.name)} < FFI::Struct"]
        body += ["  layout(", *text.indented(4, fields), "  )", "end"]
    body += ["", "# The result, the arguments, and whether it can block. A handle is a :uint64."]
    body += _hash("FUNCTIONS", [_function(header, each) for each in header.functions.values()])
    return text.lines(
        [
            "# frozen_string_literal: true",
            "",
            "require 'ffi'",
            "",
            "module GpuEvent",
            f"  # {text.NOTICE}",
            "  module ABI",
            *text.indented(4, body),
            "  end",
            "  private_constant :ABI",
            "end",
        ]
    )
