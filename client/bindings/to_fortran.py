"""Writes the declarations of the Fortran module: every constant, type and function of the C API."""

import ctypes
import math
import textwrap

from headers import Api, Variable

KINDS = {
    "bool": "logical(c_bool)",
    "char": "character(kind=c_char)",
    "double": "real(c_double)",
    "pthread_t": "integer(c_long)",
}
# Any other pointer to doubles takes an array of any type, since most are complex.
SCALARS = ("value", "energy", "plaquette", "link_trace")
# The module has functions of these names that suit Fortran better, so those of C get _c.
WRAPPED = ("quarkd_connect", "quarkd_connect_private", "quarkd_solve")


def _type(api: Api, v: Variable) -> str:
    if v.base in api.structs:
        return f"type({v.base})"
    return "integer(c_int)" if v.base in api.enums else KINDS.get(v.base, f"integer(c_{v.base.removeprefix('u')})")


def _literal(api: Api, v: Variable, value: object) -> str:
    if v.pointers or v.base == "char":
        return "c_null_ptr" if v.pointers else "c_null_char"
    if isinstance(value, ctypes.Array):
        return "[" + ", ".join(_literal(api, Variable("", v.base), item) for item in value) + "]"
    if v.base in api.structs:
        return f"{v.base}(" + ", ".join(_literal(api, m, getattr(value, m.name)) for m in api.structs[v.base]) + ")"
    if isinstance(value, float):
        return "not_a_number" if math.isnan(value) else f"{value!r}_c_double"
    return f".{str(value).lower()}." if v.base == "bool" else str(value)


def _parameter(api: Api, v: Variable, name: str) -> str:
    if not v.pointers:
        return f"{_type(api, v)} :: {name}({v.length})" if v.length else f"{_type(api, v)}, value :: {name}"
    is_handle = v.base.startswith("quarkd_") and v.base not in api.structs
    if is_handle and v.pointers == 1:
        return f"type(c_ptr), value :: {name}"
    if v.pointers == 1 and v.base in ("double", "void") and v.name not in SCALARS:
        return f"type(*), optional :: {name}(*)"
    plural = v.name in ("jobs", "results") or (v.const and (v.pointers == 2 or v.base not in api.structs))
    return f"{'type(c_ptr)' if v.pointers == 2 else _type(api, v)}, optional :: {name}{'(*)' if plural else ''}"


def _interface(api: Api, name: str, result: Variable, parameters: list[Variable]) -> list[str]:
    own = name + "_c" * (name in WRAPPED)
    names = [p.name or {"quarkd_error": "err"}.get(p.base, p.base.removeprefix("quarkd_")) for p in parameters]
    names = [n + "_out" * (n in names[:i]) for i, n in enumerate(names)]
    kind = "function" if result.base != "void" or result.pointers else "subroutine"
    gives = "type(c_ptr) " if result.pointers else _type(api, result) + " " if kind == "function" else ""
    declared = [_parameter(api, p, n) for p, n in zip(parameters, names, strict=True)]
    return [f'{gives}{kind} {own}({", ".join(names)}) bind(c, name="{name}")', "import", *declared, f"end {kind}"]


def declarations(api: Api, values: dict[str, ctypes.Structure], tables: dict[str, list[ctypes.Structure]]) -> str:
    """`values` has each type's defaults. `tables` has the results of C's inline functions, which become arrays."""
    lines = ["real(c_double), parameter, private :: not_a_number = transfer(-1_c_int64_t, 1.0_c_double)"]
    lines += [
        f"integer(c_int), parameter :: {c} = {n}" for c, n in api.constants.items() if c.lower() not in api.functions
    ]
    for name, members in api.structs.items():
        lines += [f"type, bind(c) :: {name}"]
        for m in members:
            declared = (
                f"{'type(c_ptr)' if m.pointers else _type(api, m)} :: {m.name}{f'({m.length})' if m.length else ''}"
            )
            lines += [f"{declared} = {_literal(api, m, getattr(values[name], m.name))}"]
        lines += ["end type"]
    for declared, rows in tables.items():
        kind = Variable("", declared.split("_of")[0])
        items = ", ".join(_literal(api, kind, row) for row in rows)
        lines += [f"type({kind.base}), parameter :: {declared} = reshape([{items}], shape({declared.split('(')[0]}))"]
    lines += [
        "interface",
        *(line for name, f in api.functions.items() for line in _interface(api, name, *f)),
        "end interface",
    ]
    return "".join(
        "    " + " &\n        ".join(textwrap.wrap(line, 110, break_on_hyphens=False)) + "\n" for line in lines
    )
