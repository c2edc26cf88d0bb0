"""Builds the model of one header."""

from __future__ import annotations

import re

from . import conventions
from .model import (
    POINTER_SIZE,
    SCALAR_SIZES,
    Constant,
    Field,
    Function,
    Header,
    HeaderError,
    Parameter,
    Role,
    Struct,
)
from .scanner import Declaration, as_c_sees_it, scan

_PARAMETER = re.compile(r"((?:const )?\w+\**) (\w+)(?:\[([^]]+)\])?")


def parse(text: str) -> Header:
    parser = _Parser(conventions.named_families(text))
    for declaration in scan(as_c_sees_it(text)):
        parser.add(declaration)
    return parser.header()


def _round_up(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


class _Parser:
    def __init__(self, named_families: set[str]) -> None:
        self.named_families = named_families
        self.handles: list[str] = []
        self.aliases: dict[str, str] = {}
        self.constants: dict[str, Constant] = {}
        self.structs: dict[str, Struct] = {}
        self.functions: dict[str, Function] = {}

    def header(self) -> Header:
        major, minor, patch = (self.number(f"EVT_VERSION_{x}") for x in ("MAJOR", "MINOR", "PATCH"))
        return Header(
            (major, minor, patch),
            tuple(self.handles),
            self.aliases,
            tuple(self.constants.values()),
            self.structs,
            self.functions,
        )

    def add(self, declaration: Declaration) -> None:
        kind, parts = declaration.kind, declaration.parts
        if kind == "handle":
            self.handles.append(parts[0])
        elif kind == "alias":
            self.aliases[parts[1]] = parts[0]
        elif kind == "constant":
            self.constants[parts[0]] = self.constant(declaration)
        elif kind == "struct":
            self.structs[parts[0]] = self.struct(declaration)
        elif kind == "function":
            self.functions[parts[1]] = self.function(declaration)
        elif kind != "ignored":
            raise HeaderError(f"{parts[1]} is a variable, and the ABI has none")

    def number(self, expression: str) -> int:
        """A literal, a constant, or a sum of them."""
        return sum(self.term(term.strip("() ")) for term in expression.split("+"))

    def term(self, text: str) -> int:
        if text in self.constants:
            return self.constants[text].value
        try:
            return 2 ** (8 * POINTER_SIZE) - 1 if text == "UINTPTR_MAX" else int(text, 0)
        except ValueError:
            raise HeaderError(f"{text} is neither a number nor an earlier constant") from None

    def size_of(self, type_name: str, where: str) -> int:
        if type_name in self.handles:
            return POINTER_SIZE
        if size := SCALAR_SIZES.get(self.aliases.get(type_name, type_name)):
            return size
        raise HeaderError(f"{where} has the type {type_name}, which the bindings cannot pass")

    def constant(self, declaration: Declaration) -> Constant:
        name, value = declaration.parts
        family, member = conventions.family_and_member(name, self.named_families)
        return Constant(name, self.number(value), family, member, declaration.doc)

    def struct(self, declaration: Declaration) -> Struct:
        name, body = declaration.parts
        fields: list[Field] = []
        end, alignment = 0, 1
        for member in scan(body):
            if member.kind != "field":
                raise HeaderError(f"{name} may hold only fields")
            type_name, field, extent = member.parts
            if (type_name == "char") != bool(extent):
                raise HeaderError(f"{name}.{field}: only char can be an array, and it must be")
            unit = self.size_of(type_name, f"{name}.{field}")
            length = self.number(extent) if extent else None
            offset, size = _round_up(end, unit), unit * (length or 1)
            choice = conventions.choice_of(type_name, member.beside)
            fields.append(Field(field, type_name, length, offset, size, choice, member.doc))
            end, alignment = offset + size, max(alignment, unit)
        return Struct(name, tuple(fields), _round_up(end, alignment), declaration.doc)

    def function(self, declaration: Declaration) -> Function:
        result, name, listed = declaration.parts
        self.size_of(result, f"the result of {name}")
        blocking, doc = conventions.blocking_and_doc(declaration.doc)
        declared: list[tuple[str, str]] = []
        extents: list[str] = []
        for text in [] if listed == "void" else listed.split(","):
            match = _PARAMETER.fullmatch(" ".join(text.split()))
            if not match:
                raise HeaderError(f"cannot read this parameter of {name}: {text.strip()}")
            declared.append((match[1] + ("*" if match[3] else ""), match[2]))
            extents.append(match[3])
        parameters = tuple(
            self.parameter(*each, role, extent, doc)
            for each, role, extent in zip(declared, conventions.roles(declared), extents)
        )
        for parameter in parameters:
            if not (parameter.by_address and parameter.type in self.structs):
                self.size_of(parameter.type, f"{name}'s {parameter.name}")
        return Function(name, result, parameters, blocking, doc)

    def parameter(self, c_type: str, name: str, role: Role, extent: str, doc: str) -> Parameter:
        direct = role == "text" or c_type == "void*"
        type_name = c_type if direct else c_type.removeprefix("const ").removesuffix("*")
        return Parameter(
            name,
            c_type,
            type_name,
            "bytes" if extent else role,
            conventions.direction(c_type, name),
            self.number(extent) if extent else None,
            conventions.choice_of(type_name, conventions.words_about(name, doc)),
        )
