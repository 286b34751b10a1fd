"""Naming 10,000 addresses, with their inlined frames, beside llvm-symbolizer."""
import statistics
from pathlib import Path

from measuring import Measure, cost, need
from support import program
from symbolizers import addresses_in, as_input, compiler_s_file, with_dwarf

ADDRESSES = 10_000
ROUNDS = 5
# The first is C, and the others C++. Ceph's, from librados2-dbg, is by far the largest.
LIBRARIES = ("libc.so.6", "libasan.so", "ceph/libceph-common.so.2")


def weigh(*words):
    """The CPU time in ms, and the peak of memory in MiB. A child of ours would inherit our peak."""
    with open("addresses", "rb") as addresses:
        spent = cost("time", "--format=%M", "--output=peak", *words, stdin=addresses,
                     env={"DEBUGINFOD_URLS": None})
    return spent.cpu_s * 1e3, int(Path("peak").read_text()) / 1024


def beside_llvm(name, library):
    Path("addresses").write_bytes(as_input(addresses_in(with_dwarf(library), ADDRESSES)))
    commands = [program("symbolize"), library], ["llvm-symbolizer", "--inlines", f"--obj={library}"]
    rounds = [[weigh(*command) for command in commands] for _ in range(ROUNDS)]
    ours, peer = ([statistics.median(column) for column in zip(*runs)] for runs in zip(*rounds))
    for index, (what, unit) in enumerate((("CPU time", "ms"), ("peak memory", "MiB"))):
        yield Measure(f"{ADDRESSES:,} in {name}: {what}", ours[index], unit, peer[index],
                      "llvm-symbolizer", at_most=1)


def measures():
    need("llvm-symbolizer")
    need("time")
    for name in LIBRARIES:
        yield from beside_llvm(Path(name).name.split(".")[0], compiler_s_file(name))
