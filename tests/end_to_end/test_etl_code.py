"""The modules and .NET methods of real traces, against a parse that shares nothing with ours."""
import collections
import struct
from pathlib import PureWindowsPath

import support
from etl_records import records, unpack, wide_texts
from etw_lines import DOTNET, IMAGE_ID, RUNDOWN

IMAGE_HOOKS = {0x030a, 0x1402, 0x1403, 0x1404}
STACK_HOOKS = {0x1820, 0x1823, 0x1824, 0x1825, 0x1826}
LOADS = {(None, 0x030a), (DOTNET, 143)}

Code = collections.namedtuple("Code", "ticks is_load base size module name identity")


def base_name(path):
    return PureWindowsPath(path).name


class Trace:
    def __init__(self, name):
        self.path = support.sample(f"etl/{name}.etl")
        self.records = sorted(records(self.path, (IMAGE_ID, DOTNET, RUNDOWN),
                                      IMAGE_HOOKS | STACK_HOOKS), key=lambda record: record.ticks)
        self.images, self.methods = [], []
        self.by_block = collections.defaultdict(list)
        self._read_images()
        self._read_methods()

    def _each(self, provider, *ids):
        return (record for record in self.records
                if record.provider == provider and record.id in ids)

    def _add(self, kind, pid, code, shift):
        kind.append((pid, code))
        for block in range(code.base >> shift, (code.base + code.size >> shift) + 1):
            self.by_block[pid, shift, block].append(code)

    def _read_images(self):
        ids, pdbs = {}, {}
        for record in self._each(IMAGE_ID, 0):
            base, size, pid, stamp, _ = unpack(record, "PPII")
            ids[record.ticks, pid, base] = stamp, size
        for record in self._each(IMAGE_ID, 36):
            base, pid, guid, age, path = unpack(record, "PI16sI")
            name = base_name(path.split(b"\0")[0].decode())
            pdbs[record.ticks, pid, base] = name, age, guid.hex()
        for record in self._each(None, *IMAGE_HOOKS):
            base, mapped, pid, checksum, stamp, _, path = unpack(record, "PPIII4xP16x")
            key = record.ticks, pid, base
            stamp, size = ids.get(key, (stamp, mapped))
            size = min(size, mapped)
            identity = (stamp, size, *pdbs.get(key, ("", 0, "0" * 32)))
            self._add(self.images, pid,
                      Code(record.ticks, (None, record.id) in LOADS, base, size,
                           base_name(wide_texts(path)[0]), "",
                           identity if stamp or checksum or key in pdbs else ()), 22)

    def _read_methods(self):
        modules = {}
        for record in (*self._each(DOTNET, 152, 153), *self._each(RUNDOWN, 153, 154)):
            module, path = unpack(record, "Q16x")
            modules[record.pid, module] = base_name(wide_texts(path)[0])
        for record in (*self._each(DOTNET, 143, 144), *self._each(RUNDOWN, 143, 144)):
            module, base, size, texts = unpack(record, "8xQQI8x")
            owner, name = wide_texts(texts)[:2]
            self._add(self.methods, record.pid,
                      Code(record.ticks, (record.provider, record.id) in LOADS, base, size,
                           modules.get((record.pid, module), ""), f"{owner[:399]}.{name[:199]}",
                           ()), 12)

    def frames(self):
        """Each distinct call in the stacks: its pid, its first time and its address."""
        def addresses(record, data):
            return struct.unpack(f"<{len(data) // record.pointer}Q", data)

        definitions, first_ticks = collections.defaultdict(list), {}
        for record in self._each(None, 0x1823, 0x1824):
            key, data = unpack(record, "P")
            definitions[key].append((record.ticks, addresses(record, data)))
        for record in self._each(None, 0x1820, 0x1825, 0x1826):
            ticks, pid, data = unpack(record, "QI4x")
            stack = addresses(record, data)
            if record.id != 0x1820:
                stack = next((frames for at, frames in definitions[stack[0]] if at >= ticks), ())
            for address in filter(None, stack):
                first_ticks.setdefault((0 if address >> 63 else pid, address - 1), ticks)
        return [(pid, ticks, address) for (pid, address), ticks in first_ticks.items()]

    def code_at(self, pid, ticks, address):
        """A method, or else an image: the last that was seen there, or the next unless it loads."""
        for shift in (12, 22):
            seen = [code for code in self.by_block[pid, shift, address >> shift]
                    if 0 <= address - code.base < code.size]
            before = [code for code in seen if code.ticks <= ticks]
            if seen:
                return max(before, key=lambda code: code.ticks) if before else seen[0]
        return None


class RealTraces(support.Case):
    def compare(self, trace, places):
        """Returns how many lay in a method, in a module and in neither."""
        lines = support.run(trace.path, command=[support.program("name_etl_addresses")],
                            input="".join("%d %d %d\n" % place for place in places).encode())
        counts = collections.Counter()
        for place, line in zip(places, lines.stdout.split("\n")[:-1], strict=True):
            code = trace.code_at(*place)
            fields = (code.module, code.name, place[2] - code.base, *code.identity) if code else ()
            self.assertEqual(line.lower(), "\t".join(map(str, fields)).lower(), place)
            counts["neither" if not code else "method" if code.name else "module"] += 1
        return counts["method"], counts["module"], counts["neither"]

    def compare_all(self, name):
        """The stacks' calls, and then the last byte of each image and method."""
        trace = Trace(name)
        listed = [(pid, code.ticks, code.base + code.size - 1)
                  for pid, code in trace.images + trace.methods]
        return self.compare(trace, trace.frames()), self.compare(trace, listed)

    def test_windows_8_has_a_32_bit_rundown_and_64_bit_loads(self):
        self.assertEqual(self.compare_all("win8-8cpu-compressed-a"),
                         ((1003, 4890, 598), (17280, 3596, 0)))

    def test_windows_11_loads_methods_and_one_library_over_another(self):
        self.assertEqual(self.compare_all("win11-32cpu-cswitch-v5-filtered-a"),
                         ((7, 1397, 3529), (902, 653, 0)))

    def test_windows_11_has_only_a_closing_rundown(self):
        self.assertEqual(self.compare_all("win11-20cpu-merged-1mib-buffers"),
                         ((0, 0, 0), (44068, 23416, 0)))

    def test_windows_7_has_stamps_only_from_the_merge(self):
        trace = Trace("win7-8cpu-cswitch-dpc-isr-stacks")
        listed = [(pid, code.ticks, code.base) for pid, code in trace.images]
        self.assertEqual(self.compare(trace, listed), (0, 9377, 0))


if __name__ == "__main__":
    support.main()
