"""Writes the module quarkd._structs: the structs, the constants, their names, and the functions' result types."""

import ctypes

from headers import Api, Variable

USED = [name for name in dir(ctypes) if name.startswith("c_")]
CTYPES = {"pthread_t": "c_ulong", "size_t": "c_size_t"}


def class_name(c_name: str) -> str:
    return "".join(word.title() for word in c_name.split("_")[1:])


def _ctype(api: Api, v: Variable) -> str:
    base = "c_int" if v.base in api.enums else CTYPES.get(v.base, "c_" + v.base.removesuffix("_t"))
    kind, pointers = class_name(v.base) if v.base in api.structs else base, v.pointers
    if pointers and (v.base == "char" or (v.base not in api.structs and not api.is_number(Variable("", v.base)))):
        kind, pointers = "c_char_p" if v.base == "char" else "c_void_p", pointers - 1
    return "POINTER(" * pointers + kind + ")" * pointers + (f" * {v.length}" if v.length else "")


def structs(api: Api, defaults: dict[str, bytes]) -> str:
    lines = []
    for name, members in api.structs.items():
        lines += [f"class {class_name(name)}({'Sized' if name in defaults else 'Structure'}):"]
        lines += ["    _fields_ = [" + ", ".join(f"({v.name!r}, {_ctype(api, v)})" for v in members) + "]"]
        lines += [f"    _defaults_ = bytes.fromhex({defaults[name].hex()!r})"] if name in defaults else []
    return "\n".join(lines)


def module(api: Api, defaults: dict[str, bytes], layouts: list[bytes]) -> str:
    lines = [
        "# Generated from the C headers by client/bindings.",
        "from ctypes import POINTER, Structure, " + ", ".join(USED),
        "from collections.abc import Mapping",
        "from typing import Any, Literal, TypedDict",
    ]
    lines += ["from ._checked import Sized", structs(api, defaults)]
    lines += [f"{name.removeprefix('QUARKD_')} = {value}" for name, value in api.constants.items()]
    for name, constants in api.enums.items():
        named = {api.names[c]: api.constants[c] for c in constants if api.names[c]}
        lines += [
            f"{class_name(name)}Name = Literal{list(named)}",
            f"{name.removeprefix('quarkd_').upper()}_CODES: dict[{class_name(name)}Name, int] = {named}",
        ]
    lines += [f"LAYOUTS = [Layout.from_buffer_copy(data) for data in {layouts}]"]
    options = [v for v in api.structs["quarkd_options"][1:] if api.is_number(v)]
    enums = {v.name: api.names.get(v.name, v.base) for v in options if api.names.get(v.name, v.base) in api.enums}
    lines += ["class SolveOptions(TypedDict, total=False):", '    """The keywords of a solve, as in quarkd_options."""']
    for v in options:
        plain = {"double": "float", "bool": "bool"}.get(v.base, "int")
        lines += [f"    {v.name}: {class_name(enums[v.name]) + 'Name' if v.name in enums else plain}"]
    lines += [
        "OPTION_CODES: dict[str, Mapping[Any, int]] = {"
        + ", ".join(f"{v!r}: {e.removeprefix('quarkd_').upper()}_CODES" for v, e in enums.items())
        + "}"
    ]
    results = (
        f"{name!r}: {_ctype(api, r)}" for name, (r, _) in api.functions.items() if r.base != "void" or r.pointers
    )
    return "\n".join([*lines, "RESULT_TYPES = {" + ", ".join(results) + "}", ""])
