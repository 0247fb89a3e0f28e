"""Generates from the C headers all that mirrors them. Usage: generate.py BUILD"""

import ctypes
import sys
from pathlib import Path
from typing import Any

import to_fortran
import to_python
from headers import Api, evaluate, read

PROTOBUF = """typedef int ProtobufCMessage, ProtobufCBuffer, ProtobufCAllocator, ProtobufCMessageDescriptor;
typedef struct { int len; } ProtobufCBinaryData; typedef bool protobuf_c_boolean;
#define PROTOBUF_C__BEGIN_DECLS
#define PROTOBUF_C__END_DECLS
#define PROTOBUF_C__FORCE_ENUM_TO_BE_INT_SIZE(name)
"""


def member_copies(api: Api, messages: Api) -> str:
    """COPY_MEMBERS copies the numbers that a public struct and a message have under the same names."""
    lines = ["#define COPY_MEMBERS(from_type, from, to_type, to) COPY_##from_type##_TO_##to_type(from, to)"]
    for struct, members in api.structs.items():
        for message, fields in messages.structs.items():
            numbers = {f.name for f in fields if messages.is_number(f) or f.base == "protobuf_c_boolean"}
            shared = [m.name for m in members if api.is_number(m) and m.name in numbers]
            copies = ", ".join(f"(to)->{name} = (__typeof__((to)->{name}))(from)->{name}" for name in shared)
            lines += [
                f"#define COPY_{a}_TO_{b}(from, to) ({copies})"
                for a, b in ((struct, message), (message, struct))
                if shared
            ]
    return "\n".join([*lines, ""])


def enum_names(api: Api) -> str:
    """NAMES_OF initialises an array of an enum's names that ends in NULL, and IDENTIFIERS_OF one with _ for -."""
    lines = ["#define NAMES_OF(type) NAMES_##type", "#define IDENTIFIERS_OF(type) IDENTIFIERS_##type"]
    for name, constants in api.enums.items():
        names = ", ".join(f'[{c}] = "{api.names[c]}"' for c in constants)
        lines += [
            f"#define NAMES_{name} {{{names}, NULL}}",
            f"#define IDENTIFIERS_{name} {{{names.replace('-', '_')}}}",
        ]
    return "\n".join([*lines, ""])


def fortran(api: Api, include: Path, defaults: dict[str, bytes]) -> str:
    classes: dict[str, Any] = {**vars(ctypes), "Sized": ctypes.Structure}
    exec(to_python.structs(api, {}), classes)

    def value(name: str, data: bytes | None) -> ctypes.Structure:
        kind: type[ctypes.Structure] = classes[to_python.class_name(name)]
        return kind.from_buffer_copy(data) if data else kind()

    values = {name: value(name, defaults.get(name)) for name in api.structs}
    values["quarkd_layout"].transposed_links = True  # Fortran stores a matrix by columns.
    kinds, codes = api.enums["quarkd_transform_kind"], api.enums["quarkd_code"]
    calls = {
        ("quarkd_transform", f"(0:{len(kinds) - 1})"): kinds,
        ("quarkd_layout", f"(0:{len(codes) - 1}, 2)"): [
            f"{code}, {precision}" for precision in (1, 2) for code in codes
        ],
    }
    tables = {
        f"{name}_of{bounds}": [
            value(name, data) for data in evaluate(include, [(name, f"{name}_of({a})") for a in arguments])
        ]
        for (name, bounds), arguments in calls.items()
    }
    return to_fortran.declarations(api, values, tables)


def main(build: Path) -> None:
    include = build / "include"
    api = read([include / "quarkd_codes.h", include / "quarkd.h", *sorted(include.glob("quarkd_*.h"))])
    sized = [name for name, members in api.structs.items() if members[0].name == "size"]
    defaults = dict(zip(sized, evaluate(include, [(name, name.upper() + "_INIT") for name in sized]), strict=True))
    layouts = [("quarkd_layout", f"quarkd_layout_of({code}, QUARKD_DOUBLE)") for code in api.enums["quarkd_code"]]
    outputs = {
        "generated/member_copies.h": member_copies(api, read([build / "generated/quarkd.pb-c.h"], PROTOBUF)),
        "generated/enum_names.h": enum_names(api),
        "generated/quarkd_api.inc": fortran(api, include, defaults),
        "lib/quarkd/python/_structs.py": to_python.module(api, defaults, evaluate(include, layouts)),
    }
    for name, text in outputs.items():
        (build / name).parent.mkdir(parents=True, exist_ok=True)
        (build / name).write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
