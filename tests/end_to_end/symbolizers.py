"""Names the addresses of an ELF file through waketop's symbol service, and through its peers."""
import collections
import random
import re
import shutil
import unittest
from pathlib import Path

from support import program, run

Frame = collections.namedtuple("Frame", "function file line")
Symbol = collections.namedtuple("Symbol", "name address size")
UNKNOWN = Frame("??", "??", 0)


def tool(name, *arguments, **options):
    """Its output. Skips the test if it is not installed."""
    if not shutil.which(name):
        raise unittest.SkipTest(f"{name} is not installed")
    return run(*arguments, command=(name,), **options).stdout


def compiler_s_file(name):
    """A library that the compiler would link. Skips the test if there is none."""
    path = Path(tool("gcc", f"-print-file-name={name}").strip())
    if not path.is_absolute():
        raise unittest.SkipTest(f"{name} is not installed")
    return path.resolve()


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path, status=None))[1]


def with_dwarf(path):
    """The system's debug file for a library, or else the library if it has its own."""
    digits = build_id(path)
    debug = Path("/usr/lib/debug/.build-id", digits[:2], digits[2:] + ".debug")
    if debug.exists():
        return debug
    if ".debug_info" not in tool("readelf", "-SW", path):
        raise unittest.SkipTest(f"the debug file of {path.name} is not installed")
    return path


def functions(path):
    rows = (line.split() for line in tool("nm", "-S", "--defined-only", path).splitlines())
    return [Symbol(row[3].split("@")[0], int(row[0], 16), int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in "tTwWi"]


def function(path, name):
    return next(symbol for symbol in functions(path) if symbol.name == name)


def each_byte(symbol):
    return list(range(symbol.address, symbol.address + symbol.size))


def addresses_in(path, count):
    """Spread evenly over the bytes of its functions, and the same each time."""
    symbols, chance = functions(path), random.Random(1)
    if sum(symbol.size for symbol in symbols) <= count:
        return sorted({address for symbol in symbols for address in each_byte(symbol)})
    chosen = chance.choices(symbols, [symbol.size for symbol in symbols], k=count)
    return [symbol.address + chance.randrange(symbol.size) for symbol in chosen]


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses).encode()


def _frames(block):
    lines = block.splitlines()
    places = (re.match(r"(.*?):(\d+|\?)", place) for place in lines[1::2])
    return [Frame(name, Path(place[1]).name or "??", int(place[2].replace("?", "0")))
            for name, place in zip(lines[::2], places)]


def ours(path, addresses, *places, **options):
    """Each address's frames, and what waketop had to say of the files."""
    result = run(path, *places, command=(program("symbolize"),), input=as_input(addresses),
                 **options)
    return [_frames(block) for block in result.stdout.split("\n\n")[:-1]], result.stderr


def by_addr2line(path, addresses):
    text = tool("addr2line", "-aife", path, input=as_input(addresses))
    return [_frames(block) for block in re.split(r"(?m)^0x[0-9a-f]+\n", text)[1:]]


def by_llvm(path, addresses):
    text = tool("llvm-symbolizer", "--no-demangle", f"--obj={path}", input=as_input(addresses),
                env={"DEBUGINFOD_URLS": None})
    return [_frames(block) for block in text.split("\n\n")[:-1]]


class Spellings:
    """Tells whether a peer's name, which is mangled, is one for the function that we name."""

    def __init__(self, path, *answers):
        symbols = functions(path)
        self.starts = collections.defaultdict(set)
        names = {frame.function for answer in answers for frames in answer for frame in frames}
        names = sorted(names | {symbol.name for symbol in symbols})
        text = tool("c++filt", "--no-verbose", input="\n".join(map(self._whole, names)).encode())
        self.readable = dict(zip(names, text.splitlines()))
        for symbol in symbols:
            self.starts[self.readable[symbol.name]].add(symbol.address)

    @staticmethod
    def _whole(name):
        """Without what a compiler adds for its copies and parts, or glibc's prefix and version."""
        return re.sub(r"^__GI_|@.*|(\.(cold|part|isra|constprop|lto_priv|llvm|\d+))+$", "", name)

    def agree(self, our, their):
        our, readable = self._whole(re.sub(r" \[clone .*", "", our)), self.readable[their]
        is_qualified = readable == their and our.endswith("::" + their)
        return our == readable or is_qualified or bool(self.starts[our] & self.starts[readable])

    def same(self, our_frames, their_frames):
        """Where there is no line, the tools differ on whether to give the file."""
        return len(our_frames) == len(their_frames) and all(
            our.line == their.line and (our.file == their.file or not our.line)
            and self.agree(our.function, their.function)
            for our, their in zip(our_frames, their_frames))


Verdict = collections.namedtuple("Verdict", "count inlined settled_by_llvm wrong problem")


def compare(path, dwarf, addresses, *places):
    """`dwarf` is the file for the peers. `wrong` lists what neither of them bears out."""
    answers, problem = ours(path, addresses, *places)
    gnu, llvm = by_addr2line(dwarf, addresses), by_llvm(dwarf, addresses)
    assert len(answers) == len(gnu) == len(llvm) == len(addresses)
    spellings = Spellings(dwarf, gnu, llvm)
    disputed = [row for row in zip(map(hex, addresses), answers, gnu, llvm)
                if not spellings.same(row[1], row[2])]
    wrong = [row for row in disputed if not spellings.same(row[1], row[3])]
    return Verdict(len(addresses), sum(len(frames) > 1 for frames in answers),
                   len(disputed) - len(wrong), wrong, problem)
