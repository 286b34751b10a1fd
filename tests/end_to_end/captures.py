"""Inputs with known contents, and checks that hold of every report."""
import ctypes
import os
import re
import resource
import struct
import zlib
from pathlib import Path

from support import program, run, sample, wait_until

NS_PER_S = 10**9
NOBODY = 65534
STORM_CPUS, STORM_PERIODS_PER_S = 8, 50
FILE_HEADER_BYTES, CHUNK_HEADER_BYTES = 16, 20
EVENTS_CHUNK = 1


def windows_7_trace():
    return sample("etl/win7-8cpu-cswitch-dpc-isr-stacks.etl")


def storm(seconds=20, name="storm.wtr"):
    """A synthetic recording in which each CPU has exactly one idle period in every 20 ms."""
    with open(name, "wb") as file:
        run(seconds, STORM_PERIODS_PER_S, command=[program("storm_recording")], stdout=file)
    return Path(name)


def chunks(data):
    """The type, start and end of each whole chunk of a recording."""
    start = FILE_HEADER_BYTES
    while start + CHUNK_HEADER_BYTES <= len(data):
        kind, size = struct.unpack_from("<II", data, start + 4)
        end = start + CHUNK_HEADER_BYTES + size
        if end > len(data):
            return
        yield kind, start, end
        start = end


def events_chunks(data):
    return [(start, end) for kind, start, end in chunks(data) if kind == EVENTS_CHUNK]


def unpacked(data):
    """A recording's bytes and, after them, those of every zstd frame in it."""
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_findFrameCompressedSize.restype = zstd.ZSTD_decompress.restype = ctypes.c_ssize_t
    room, parts = ctypes.create_string_buffer(1 << 24), [data]
    for magic in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), data):
        rest = data[magic.start():]
        packed_size = zstd.ZSTD_findFrameCompressedSize(rest, ctypes.c_size_t(len(rest)))
        size = zstd.ZSTD_decompress(room, ctypes.c_size_t(len(room)), rest,
                                    ctypes.c_size_t(max(packed_size, 0)))
        parts.append(room[:max(size, 0)])
    return b"".join(parts)


def wait_for_chunks(name, count):
    path = Path(name)
    wait_until(lambda: path.exists() and len(events_chunks(path.read_bytes())) >= count,
               f"{count} chunks in {name}")


def with_checksum(header):
    return header + struct.pack("<I", zlib.crc32(header))


def chunk(kind, payload, length=None):
    sizes = struct.pack("<III", kind, length or len(payload), zlib.crc32(payload))
    return with_checksum(b"\xf7wtc" + sizes) + payload


def fill_disk(pid, name):
    """To that process, the disk is now full a few bytes past the present end of the file."""
    size = os.path.getsize(name) + 30
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, size))


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x10]) + data[offset + 1:]


def each_cpu(report, figure):
    return [cpu[figure] for cpu in report["idle"]["cpus"]]


def without_source(report):
    return {key: value for key, value in report.items() if key != "source"}


def check_sums(case, report):
    """Every moment of the window is accounted for, and every period is in the histogram."""
    for cpu in report["idle"]["cpus"]:
        parts = [cpu[f"{part}_ns"] for part in ("busy", "idle", "unknown", "offline")]
        case.assertEqual(sum(parts), report["source"]["duration_ns"], cpu)
        case.assertGreaterEqual(min(parts), 0)
        if cpu["histogram"] is not None:
            case.assertEqual(sum(cpu["histogram"]), cpu["periods"])
            case.assertEqual(sum(cpu["histogram_ns"]), cpu["period_ns"])


def kernel_idle_ns(proc_stat):
    """Idle time and time waiting for I/O, by CPU."""
    lines = re.findall(r"^cpu(\d+) \d+ \d+ \d+ (\d+) (\d+)", proc_stat, re.MULTILINE)
    tick_ns = NS_PER_S // os.sysconf("SC_CLK_TCK")
    return {int(cpu): (int(idle) + int(waiting)) * tick_ns for cpu, idle, waiting in lines}
