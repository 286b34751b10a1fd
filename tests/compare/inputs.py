"""What both builds are given to read. Whatever has to be made is made once, by the old build."""
import platform
import shutil
import tempfile
import unittest
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import captures
import machines
import perf_files
import support
from builds import Command, OldBuild, Word, generator, waketop
from perf_files import PerfFile

TESTS = support.ROOT / "tests"
PT_PROGRAM_BASE = 0x7ff612340000  # where synthesize_pt loads its program
IDLE, SWITCH, WAKEUP, TIMER = perf_files.TRACEPOINTS


@dataclass(frozen=True)
class Input:
    name: str
    path: Path
    options: tuple[Word, ...] = ()  # for every command that reads it
    origin: Command | None = None  # what wrote it, if that gives the same bytes each time


def made(old: OldBuild, command: Command) -> Path:
    """The folder of a command that must succeed."""
    folder = old.outputs(command)
    if (folder / "status").read_text() != "0\n":
        errors = (folder / "stderr").read_text()
        shutil.rmtree(folder)
        raise SystemExit(f"The old build could not make an input:\n{command}\n{errors}")
    return folder


def generated(old: OldBuild, name: str, file: str, command: Command) -> Input:
    return Input(name, made(old, command) / file, origin=command)


def written(old: OldBuild, name: str, data: bytes) -> Input:
    file = Path(name).name
    folder = old.keep((name, data.hex()), lambda folder: (folder / file).write_bytes(data))
    return Input(name, folder / file)


def scenario(old: OldBuild, path: Path) -> Input:
    file = f"{path.stem}.etl"
    return generated(old, f"scenarios/{file}", file, generator("synthesize", path, file))


def samples(old: OldBuild) -> Iterator[Input]:
    """The notes beside the samples are included: they must be refused in the same words."""
    for path in sorted(support.sample(".").rglob("*")):
        if path.is_file():
            yield Input(f"samples/{path.relative_to(support.SAMPLES)}", path)


def recordings(old: OldBuild) -> Iterator[Input]:
    for path in sorted((TESTS / "recordings").iterdir()):
        yield Input(f"recordings/{path.name}", path)
    yield generated(old, "recordings/storm.wtr", "stdout",
                    generator("storm_recording", "20", str(captures.STORM_PERIODS_PER_S), "5"))


def power(old: OldBuild) -> Iterator[Input]:
    command = generator("synthesize_power", "laptop.wtr")
    if not (old.folder / command.program).exists():
        raise unittest.SkipTest("the old build has no power figures")
    yield generated(old, "power/laptop.wtr", "laptop.wtr", command)


def scenarios(old: OldBuild) -> Iterator[Input]:
    for path in sorted((TESTS / "scenarios").glob("*.txt")):
        yield scenario(old, path)


def heap_scenario(pointer_bytes: int) -> str:
    """Every 100 ms one stack leaks a block, and another takes one and frees it."""
    lines = ["cpus 2", f"pointer {pointer_bytes}", "length 10s", "process 42 leaky.exe",
             r"image 42 0x400000 0x10000 Q:\leaky.exe"]
    for step in range(100):
        for delay_ms, block, caller in ((10, 0x1000000 + 4096 * step, 0x401010),
                                        (20, 0x500000, 0x401210)):
            at_ms = 100 * step + delay_ms
            lines += [f"cpu 0 at {at_ms}ms pid 42 tid 7 kernel 0x1021 v2 ptr:1,4096,{block} u32:3",
                      f"cpu 1 at {at_ms}.01ms kernel 0x1820 v2 ago:10us u32:42,7 "
                      f"ptr:{caller},0x401410"]
        lines.append(f"cpu 1 at {100 * step + 30}ms pid 42 tid 8 kernel 0x1024 v2 "
                     "ptr:1,0x500000 u32:3")
    return "\n".join(lines) + "\n"


def heaps(old: OldBuild) -> Iterator[Input]:
    for pointer_bytes in 4, 8:
        text = written(old, f"heap-{8 * pointer_bytes}.txt", heap_scenario(pointer_bytes).encode())
        yield scenario(old, text.path)


def dumps(old: OldBuild) -> Iterator[Input]:
    for kind in "triage", "full", "bitmap", "live", "ranges":
        file = f"{kind}.dmp"
        yield generated(old, f"dumps/{file}", file, generator("synthesize_dump", kind, file))


def pt_traces(old: OldBuild) -> Iterator[Input]:
    command = generator("synthesize_pt")
    folder = made(old, command)
    for file in "trace.pt", "trace.etl", "program.dmp":
        yield Input(f"pt/{file}", folder / file, origin=command if file == "trace.pt" else None)
    for file, image in (("trace.pt", f"program.bin@{PT_PROGRAM_BASE:#x}"),
                        ("trace.pt", f"program.exe@{PT_PROGRAM_BASE:#x}"),
                        ("trace.pt", "program.dmp"), ("trace.etl", "program.exe")):
        yield Input(f"pt/{file}+{image}", folder / file, ("--image", f"{folder}/{image}"))


def timer_wakes(fields: int = perf_files.USUAL) -> PerfFile:
    file = PerfFile(IDLE, TIMER, fields=fields)
    file.map_kernel()
    for cpu in 1, 0:
        for start_us in range(0, 3_000_000, 5000):
            end_us = start_us + 300 + 4000 * cpu
            file.sample(IDLE, cpu, start_us, 2 + cpu, cpu)
            file.sample(TIMER, cpu, end_us - 1, 0, perf_files.KERNEL + 0x4540, flags=8)
            file.sample(IDLE, cpu, end_us, 0xffffffff, cpu)
    return file


def thread_wakes() -> PerfFile:
    file = PerfFile(SWITCH, WAKEUP)
    file.other(3, 0, 0, perf_files.u32(40, 40) + b"server\0")
    file.other(3, 0, 0, perf_files.u32(40, 41) + b"sender\0")
    file.switch(1, 0, 0, 41, "sender")
    for start_us in range(0, 500_000, 1000):
        file.switch(0, start_us, 7, 0)
        file.sample(WAKEUP, 1, start_us + 590, b"worker", 7, tid=41)
        file.switch(0, start_us + 600, 0, 7)
    return file


def perf_data(old: OldBuild) -> Iterator[Input]:
    usual, lossy, traced = timer_wakes(), timer_wakes(), timer_wakes()
    lossy.other(2, 1, 3_100_000, perf_files.words(100, 7))
    lossy.sleep(1, 3_200_000, 3_300_000)
    traced.trace(2_000_000, bytes.fromhex("0282" * 8 + "0223" + "00" * 6))
    every_field = perf_files.USUAL | perf_files.READ | perf_files.CALL_CHAIN
    for name, data in {"plain": usual.plain(), "piped": usual.piped(),
                       "compressed": usual.plain(81), "padded": usual.piped(83),
                       "every-field": timer_wakes(every_field).plain(), "lossy": lossy.plain(),
                       "pt": traced.plain(), "switches": thread_wakes().plain()}.items():
        yield written(old, f"perf/{name}.data", data)


def damaged(old: OldBuild) -> Iterator[Input]:
    trace = scenario(old, TESTS / "scenarios" / "noisy.txt").path
    recording = made(old, waketop("record", trace, "-o", "whole.wtr")) / "whole.wtr"
    for suffix, data in (("etl", trace.read_bytes()), ("wtr", recording.read_bytes()),
                         ("data", timer_wakes().piped())):
        yield written(old, f"damaged/cut.{suffix}", data[:len(data) * 2 // 3])
        yield written(old, f"damaged/flipped.{suffix}", captures.flipped(data, len(data) // 2))
        joined = written(old, f"damaged/joined.{suffix}", data + data)
        yield joined
        yield Input(f"{joined.name}+offset", joined.path, ("--offset", str(len(data))))


def real_machine(old: OldBuild, name: str) -> Iterator[Input]:
    def record(folder: Path) -> None:
        machine = machines.Machine(machines.dumps()[name])
        recorder = [old.folder / "tests" / "linux_record_machine"]
        with tempfile.TemporaryDirectory(prefix="waketop-compare-") as root:
            for file, add in ("sysfs.wtr", machine.lay_out), ("msr.wtr", machine.add_devices):
                add(root)
                (folder / file).write_bytes(support.run(root, command=recorder, binary=True).stdout)

    folder = old.keep((name, support.sample("linux-machines.tar.xz")), record)
    for file in "sysfs.wtr", "msr.wtr":
        yield Input(f"machines/{name}/{file}", folder / file)


def real_machines(old: OldBuild) -> Iterator[Input]:
    for name in sorted(machines.dumps()):
        yield from real_machine(old, name)


def live(old: OldBuild, name: str, options: str, workload: str, *arguments: str) -> Input:
    command = waketop("record", "-o", name, *options.split(), "--", old.folder / "tests" / workload,
                      *arguments)
    return Input(f"live/{name}", made(old, command) / name)


def live_wakers(old: OldBuild) -> Iterator[Input]:
    support.need_tracing()
    yield live(old, "wakers.wtr", "--interval 250ms", "noisy", "2")


def live_heaps(old: OldBuild) -> Iterator[Input]:
    yield live(old, "heap-sampled.wtr", "--collect memory,heap -d 8s", "leaky")
    yield live(old, "heap-exact.wtr", "--collect heap --heap-sample 0", "allocators")


def live_steps(old: OldBuild) -> Iterator[Input]:
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("stepping needs an x86-64 processor")
    yield live(old, "stepped.wtr", "--step 10000000", "router", "once")


# One that cannot be had on this machine raises unittest.SkipTest.
GROUPS: tuple[Callable[[OldBuild], Iterator[Input]], ...] = (
    samples, recordings, power, scenarios, heaps, dumps, pt_traces, perf_data, damaged,
    real_machines, live_wakers, live_heaps, live_steps)
