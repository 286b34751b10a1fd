"""Checks that includes run one way between the folders, and that OS headers stay in theirs."""
import re
import sys
from collections.abc import Iterator

MAY_INCLUDE = {
    "decode": {"decode"},
    "sources": {"decode", "sources"},
    "views": {"decode", "views"},
    "tui": {"decode", "sources", "views", "tui"},
}
PURE = {
    "ctype.h", "float.h", "inttypes.h", "limits.h", "math.h", "stdarg.h", "stdbool.h", "stddef.h",
    "stdint.h", "stdio.h", "stdlib.h", "string.h",
}
DECODING_LIBRARIES = {"zlib.h", "zstd.h", "intel-pt.h", "Zydis/Zydis.h", "libiberty/demangle.h",
                      "setjmp.h"}
PORTABLE = PURE | {"errno.h", "signal.h", "stdatomic.h", "sys/stat.h", "time.h", "uv.h", "wchar.h"}
SYSTEM_HEADERS = {
    "decode": PURE | DECODING_LIBRARIES,
    "views": PURE,
    "sources": PORTABLE,
    "tui": PORTABLE,
}
ONE_SYSTEM = re.compile(r"^(?:sources/|tui/platform_(?:console_)?)(linux|windows)")


def system_of(path: str) -> str | None:
    match = ONE_SYSTEM.match(path)
    return match[1] if match else None


def breaches(path: str) -> Iterator[str]:
    folder = path.split("/")[0]
    if folder not in MAY_INCLUDE:
        return
    with open(path, encoding="utf-8") as file:
        includes = re.findall(r'^\s*#\s*include\s+([<"])([^>"]+)', file.read(), re.MULTILINE)
    for quote, name in includes:
        if quote == '"':
            if name.split("/")[0] not in MAY_INCLUDE[folder]:
                yield f"{folder}/ may not include {name}"
            elif system_of(name) not in (None, system_of(path)):
                yield f"{name} belongs to one system"
        elif "curses" in name or name == "term.h":
            if path != "tui/terminal.c":
                yield f"only tui/terminal.c may include <{name}>"
        elif name not in SYSTEM_HEADERS[folder] and not system_of(path):
            yield f"<{name}> is not one of the headers that {folder}/ may use"


def main(paths: list[str]) -> int:
    found = [f"{path}: {breach}" for path in paths for breach in breaches(path)]
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
