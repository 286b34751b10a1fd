"""The Windows build names code from files that Windows itself cannot read."""
import re
from pathlib import Path

import wine
import support

SYMBOLIZE = ("wine", wine.BUILD / "tests" / "symbolize.exe")
SOURCE = """
namespace shop { int add(int n) { return n + 1; } }
static int hidden(int n) { return n * 3; }
int main(int count, char **) { return shop::add(hidden(count)); }
"""


def tool(*words, **options):
    return support.run(command=words, **options).stdout


class LinuxPrograms(support.Case):
    def setUp(self):
        super().setUp()
        Path("shop.cpp").write_text(SOURCE)
        tool("g++", "-Wl,--build-id,--export-dynamic", "shop.cpp", "-o", "shop")
        found = re.findall(r"(?m)^(\w+) [Tt] (shop::add.*|hidden.*|main)$",
                           tool("nm", "--demangle", "--numeric-sort", "shop"))
        self.addresses = "".join(f"{int(start, 16) + 4:x}\n" for start, _ in found).encode()

    def names(self):
        return tool(*SYMBOLIZE, "shop", input=self.addresses).splitlines()[::3]

    def test_a_symbol_table_names_every_function(self):
        self.assertEqual(self.names(), ["shop::add(int)", "hidden(int)", "main"])

    def test_a_stripped_program_names_only_what_it_exports(self):
        tool("strip", "shop")
        self.assertEqual(self.names(), ["shop::add(int)", "??", "main"])

    def test_a_debug_file_gives_the_rest(self):
        tool("objcopy", "--only-keep-debug", "shop", "shop.debug")
        tool("objcopy", "--strip-all", "--add-gnu-debuglink=shop.debug", "shop")
        self.assertEqual(self.names(), ["shop::add(int)", "hidden(int)", "main"])


if __name__ == "__main__":
    support.main()
