"""Checks the rules of docs/architecture.md for modules: a header and the C file of the same name.

A header declares its own file's functions, an external function starts with its module's name, no
type tag is defined twice, and modules do not include each other in a circle."""
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from check_includes import MAY_INCLUDE, system_of

# Each system writes these in files of its own.
PER_SYSTEM = ("os_", "platform_")
NOT_CODE = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL)
DIRECTIVE = re.compile(r"^\s*#(?:.*\\\n)*.*", re.MULTILINE)
ATTRIBUTE = re.compile(r"__attribute__\(\(.*?\)\)+|PRINTF_LIKE\(.*?\)|ARRAY\(.*?\)")


def top_level(code: str) -> list[str]:
    """The statements outside all braces, with `{}` for each body."""
    outside, depth = [], 0
    for piece in re.split(r"([{}])", code):
        depth -= piece == "}"
        if depth == 0:
            outside.append(piece)
        depth += piece == "{"
    text = " ".join("".join(outside).split())
    return [part.strip() for part in re.sub(r"\) \{\}", ") {};", text).split(";")]


class Source:
    def __init__(self, path: Path) -> None:
        text = path.read_text(encoding="utf-8")
        self.path = path.as_posix()
        self.module = self.path[:-2]
        self.includes = re.findall(r'^#include "(.*)\.h"', text, re.MULTILINE)
        code = ATTRIBUTE.sub("", DIRECTIVE.sub("", NOT_CODE.sub("", text)))
        self.tags = re.findall(r"\b(?:struct|enum|union) (\w+) \{", code)
        self.statements = top_level(code)

    def function_types(self) -> list[str]:
        matches = (re.match(r"typedef [^(]*?(\w+)\((?!\*)", line) for line in self.statements)
        return [match[1] for match in matches if match]

    def functions(self, types: set[str], with_body: bool) -> Iterator[str]:
        """The external ones that it defines, or else declares."""
        for statement in self.statements:
            first, _, rest = statement.partition(" ")
            match = re.match(r"[^(=]*[ *](\w+)\((?!\*)", statement)
            if first in ("static", "typedef") or statement.endswith("{}") != with_body:
                continue
            if match:
                yield match[1]
            elif first in types and "*" not in rest:
                yield from rest.split(", ")


def prefixes(module: str) -> set[str]:
    """The file's name or a folder's, in the singular or the plural."""
    names = {name.removesuffix("s") for name in module.split("/")[1:]}
    return {f"{name}{ending}_" for name in names for ending in ("", "s")}


def misplaced(sources: list[Source]) -> Iterator[str]:
    types = {name for source in sources for name in source.function_types()}
    defined = {source.module: set(source.functions(types, with_body=True))
               for source in sources if source.path.endswith(".c")}
    for source in sources:
        if source.path.endswith(".h"):
            for name in source.functions(types, with_body=False):
                if name.startswith(PER_SYSTEM):
                    continue
                if name not in defined.get(source.module, ()):
                    yield f"{source.path}: {name} is another file's"
                elif not f"{name}_".startswith(tuple(prefixes(source.module))):
                    yield f"{source.path}: {name} lacks its module's name"


def tags_defined_twice(sources: list[Source]) -> Iterator[str]:
    places = defaultdict(list)
    for source in sources:
        for tag in source.tags:
            places[tag].append(source.path)
    for tag, paths in places.items():
        once_for_each_system = tag.startswith(PER_SYSTEM) and sorted(
            system_of(path) or "" for path in paths) == ["linux", "windows"]
        if len(paths) > 1 and not once_for_each_system:
            yield f"{paths[0]}: {tag} is also defined in {', '.join(paths[1:])}"


def circles(sources: list[Source]) -> Iterator[str]:
    uses = defaultdict(set)
    for source in sources:
        uses[source.module] |= set(source.includes) - {source.module}
    done: set[str] = set()

    def visit(module: str, trail: list[str]) -> Iterator[str]:
        if module in trail:
            yield f"{module}: a circle through {', '.join(trail[trail.index(module) + 1:])}"
        elif module not in done:
            for used in sorted(uses[module]):
                yield from visit(used, trail + [module])
            done.add(module)

    for module in sorted(uses):
        yield from visit(module, [])


def main() -> int:
    sources = [Source(path) for top in MAY_INCLUDE for path in sorted(Path(top).rglob("*.[ch]"))]
    found = sorted([*misplaced(sources), *tags_defined_twice(sources), *circles(sources)])
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
