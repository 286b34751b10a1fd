"""Naming 10,000 addresses, with their inlined frames, from a large PDB."""
import random
import shutil
import statistics
from pathlib import Path

import inlining_sources
import windows_programs
from measuring import MIB, Measure, cost, need
from support import BUILD, program

ADDRESSES = 10_000
COPIES = 400  # of each of two object files
FUNCTIONS = 60  # in each
ROUNDS = 5


def large_program():
    """Compiling would take many minutes, so it links copies that differ only in their names."""
    kept = BUILD / "bench-inputs" / f"pdb-{COPIES}x{FUNCTIONS}"
    if not kept.exists():
        objects = []
        for name, text in inlining_sources.sources(1, FUNCTIONS).items():
            Path(name).write_text(text)
        for source in (Path("plain0.c"), Path("classes0.cpp")):
            stem = source.stem.encode()
            original = windows_programs.compile_object(source).read_bytes()
            for i in range(COPIES):
                objects.append(Path(f"{source.stem}-{i}.obj"))
                objects[-1].write_bytes(original.replace(stem, b"%s%03d" % (stem[:-3], i)))
        Path("made").mkdir()
        windows_programs.link("made/large.dll",
                              [*objects, windows_programs.compile_object("shared.c")])
        kept.parent.mkdir(exist_ok=True)
        shutil.move("made", kept.with_suffix(".part"))
        kept.with_suffix(".part").rename(kept)
    return windows_programs.describe(kept / "large.dll")


def time_and_peak(*command):
    """In milliseconds and MiB. A child of Python would start with Python's peak."""
    with open("addresses") as addresses, open("frames", "w") as frames:
        spent = cost("time", "-f", "%M", "-o", "peak", *command, stdin=addresses, stdout=frames)
    if Path("frames").read_text().count("_helper") < ADDRESSES / 2:
        raise AssertionError(f"{command[0]} gave too few inlined frames")
    return spent.wall_s * 1e3, int(Path("peak").read_text()) / 1024


def measures():
    peer = windows_programs.SYMBOLIZER
    for tool in (peer, "clang", "lld-link", "time"):
        need(tool)
    built = large_program()
    rvas = random.Random(1).sample(built.sections[0], ADDRESSES)
    Path("addresses").write_text("".join(f"{built.base + rva:#x}\n" for rva in rvas))
    runs = [(*time_and_peak(program("symbolize"), built.image),
             *time_and_peak(peer, "--obj", built.image)) for _ in range(ROUNDS)]
    our_ms, our_mib, peer_ms, peer_mib = map(statistics.median, zip(*runs))
    what = f"{ADDRESSES:,} addresses in a PDB of {built.pdb.stat().st_size // MIB} MiB"
    yield Measure(f"{what}: elapsed", our_ms, "ms", peer_ms, peer, at_most=1)
    yield Measure(f"{what}: peak memory", our_mib, "MiB", peer_mib, peer, at_most=1)
