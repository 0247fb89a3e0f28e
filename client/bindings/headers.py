"""Reads the structs, enums and functions of the public C headers, which are the one source of all bindings."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pycparser import CParser, c_ast

NUMBERS = "bool char int double size_t pthread_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t".split()  # noqa: SIM905
# The headers are read without those of the system, so their types are only named.
PRELUDE = "".join(f"typedef int {name};" for name in NUMBERS if name not in ("char", "int", "double"))


@dataclass
class Variable:
    """A member, a parameter or a result."""

    name: str
    base: str
    pointers: int = 0
    length: int = 0  # of an array
    const: bool = False  # what it points to is so


@dataclass
class Api:
    constants: dict[str, int] = field(default_factory=dict)
    enums: dict[str, list[str]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # of the enums' constants, in Python and quarkctl
    structs: dict[str, list[Variable]] = field(default_factory=dict)
    functions: dict[str, tuple[Variable, list[Variable]]] = field(default_factory=dict)

    def is_number(self, v: Variable) -> bool:
        return not v.pointers and not v.length and (v.base in NUMBERS or v.base in self.enums)


def _value(api: Api, node: c_ast.Node) -> int:
    if isinstance(node, c_ast.UnaryOp):
        return -_value(api, node.expr)
    return api.constants[node.name] if isinstance(node, c_ast.ID) else int(node.value)


def _variable(api: Api, name: str | None, node: c_ast.Node) -> Variable:
    v = Variable(name or "", "")
    while not isinstance(node, c_ast.TypeDecl):
        if isinstance(node, c_ast.ArrayDecl):
            v.length = _value(api, node.dim)
        else:
            v.const |= bool(v.pointers and node.quals)
            v.pointers += 1
        node = node.type
    v.base = node.type.names[-1] if isinstance(node.type, c_ast.IdentifierType) else "void"
    v.const |= v.pointers == 1 and "const" in node.quals
    return v


def _read_enum(api: Api, name: str, node: c_ast.Node, text: str) -> None:
    api.enums[name] = [item.name for item in node.values.enumerators]
    for number, item in enumerate(node.values.enumerators):
        api.constants[item.name] = _value(api, item.value) if item.value else number
        given = re.search(rf'\b{item.name} = \d+,? */\* "([^"]*)"', text)
        words = [word for word in item.name.lower().split("_") if word not in name.split("_")]
        api.names[item.name] = given[1] if given else "-".join(words)


def read(paths: Sequence[Path], prelude: str = "") -> Api:
    text = "\n".join(re.sub("^# ?(include|error).*", "", path.read_text(), flags=re.M) for path in paths)
    plain = subprocess.run(
        ["cc", "-E", "-P", "-"], input=PRELUDE + prelude + text, text=True, capture_output=True, check=True
    )
    api = Api()
    for node in CParser().parse(plain.stdout).ext:
        if isinstance(node, c_ast.FuncDef):
            continue
        inner = node.type.type if isinstance(node.type, c_ast.TypeDecl) else node.type
        if isinstance(inner, c_ast.Enum) and (node.name or "quarkd").startswith("quarkd"):
            _read_enum(api, node.name or "", inner, text)
        elif isinstance(inner, c_ast.Struct) and inner.decls:
            api.structs[node.name or inner.name] = [_variable(api, d.name, d.type) for d in inner.decls if d.name]
        elif isinstance(inner, c_ast.FuncDecl) and isinstance(node, c_ast.Decl):
            parameters = [_variable(api, p.name, p.type) for p in inner.args.params]
            api.functions[node.name] = (
                _variable(api, "", inner.type),
                [p for p in parameters if p.base != "void" or p.pointers],
            )
    api.enums.pop("", None)
    # A member that is wider than its enum says so in its comment.
    for v in (v for members in api.structs.values() for v in members if v.base == "uint64_t"):
        if given := re.search(rf"uint64_t {v.name}; */\* a (quarkd_\w+)", text):
            api.names[v.name] = given[1]
    return api


def evaluate(include: Path, expressions: Sequence[tuple[str, str]]) -> list[bytes]:
    """The bytes that the C compiler makes of each type and initialiser."""
    body = "".join(f"{{ {kind} v = {value}; show(&v, sizeof v); }}\n" for kind, value in expressions)
    show = """static void show(const void *v, size_t n)
    { for (const unsigned char *b = v; n--;) printf("%02x", *b++); puts(""); }"""
    with tempfile.TemporaryDirectory() as folder:
        source = f"#include <quarkd.h>\n#include <stdio.h>\n{show}\nint main(void) {{\n{body}}}"
        subprocess.run(["cc", "-I", include, "-xc", "-o", f"{folder}/show", "-"], input=source, text=True, check=True)
        return [bytes.fromhex(line) for line in subprocess.check_output([f"{folder}/show"], text=True).split()]
