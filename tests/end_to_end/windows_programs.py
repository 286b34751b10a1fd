"""Builds Windows programs and their PDBs with clang and lld-link, which need no SDK.

What is said of a program comes from LLVM's tools, never from waketop."""
import functools
import re
import struct
import uuid
from dataclasses import dataclass
from pathlib import Path

from support import run

# That of LLVM 14 gives an inlined frame the line of the range after its own.
SYMBOLIZER = "llvm-symbolizer-19"
TARGETS = {"x64": "x86_64", "x86": "i686", "arm64": "aarch64"}
LINK_OPTIONS = {".exe": ("/subsystem:console",), ".dll": ("/dll",),
                ".sys": ("/driver", "/subsystem:native")}


def _tool(*words, **options):
    return run(command=words, **options).stdout


@dataclass(frozen=True)
class WindowsProgram:
    image: Path
    pdb: Path
    timestamp: int
    size: int  # in memory
    base: int
    guid: uuid.UUID  # guid.bytes_le is how files hold it
    age: int
    sections: tuple  # a range of RVAs for each

    @property
    def image_key(self):
        """The name of the image's folder in a symbol store."""
        return f"{self.timestamp:08X}{self.size:x}"

    @property
    def pdb_key(self):
        """The name of the PDB's folder in a symbol store."""
        return f"{self.guid.hex.upper()}{self.age:X}"

    def _rva(self, section, offset):
        return self.sections[int(section) - 1].start + int(offset)

    @functools.cached_property
    def functions(self):
        """The range of RVAs of each function, by a name such as "parse" or "shapes::Box::area"."""
        found = re.findall(r"S_[GL]PROC32 \[.*?\] `(.*)`\n.*addr = (\d+):(\d+), code size = (\d+)",
                           _tool("llvm-pdbutil", "dump", "--symbols", self.pdb))
        return {name: range(self._rva(*place), self._rva(*place) + int(size))
                for name, *place, size in found}

    @functools.cached_property
    def publics(self):
        """The RVA of each external function and variable, by the linker's name for it."""
        found = re.findall(r"S_PUB32 \[.*?\] `(.*)`\n.*addr = (\d+):(\d+)",
                           _tool("llvm-pdbutil", "dump", "--publics", self.pdb))
        return {name: self._rva(*place) for name, *place in found}

    def rva(self, name):
        """Where a function starts, or else a public symbol."""
        return self.functions[name].start if name in self.functions else self.publics[name]


def describe(image):
    """An image whose PDB lies beside it."""
    image = Path(image).resolve()
    text = _tool("llvm-readobj", "--file-headers", "--sections", "--coff-debug-directory", image)

    def field(pattern):
        return re.search(pattern, text)[1]

    sections = re.findall(r"VirtualSize: (\w+)\s+VirtualAddress: (\w+)", text)
    return WindowsProgram(
        image, image.with_suffix(".pdb"), int(field(r"TimeDateStamp: .*\((\w+)\)"), 0),
        int(field(r"SizeOfImage: (\w+)"), 0), int(field(r"ImageBase: (\w+)"), 0),
        uuid.UUID(bytes_le=bytes.fromhex(field(r"PDBGUID: \((.*)\)"))),
        int(field(r"PDBAge: (\d+)")),
        tuple(range(int(start, 0), int(start, 0) + int(size, 0)) for size, start in sections))


def stream_places(pdb, name):
    """Where each byte of a stream's blocks lies in the file. The name is llvm-pdbutil's."""
    (block_bytes,) = struct.unpack_from("<I", Path(pdb).read_bytes(), 32)
    listing = _tool("llvm-pdbutil", "dump", "--streams", "--stream-blocks", pdb)
    blocks = re.search(rf"\[{name}]\s+Blocks: \[(.*?)]", listing, re.DOTALL)[1].split(",")
    return [int(block) * block_bytes + i for block in blocks for i in range(block_bytes)]


def strip(pdb):
    """Takes the private symbols and lines out, as Microsoft does before it publishes a PDB."""
    data, places = bytearray(Path(pdb).read_bytes()), stream_places(pdb, "DBI Stream")
    dbi = bytes(data[place] for place in places)
    at, end = 64, 64 + struct.unpack_from("<I", dbi, 24)[0]
    while at < end:
        for place in places[at + 34:at + 36]:  # the number of an object file's stream
            data[place] = 0xff
        at = (dbi.index(0, dbi.index(0, at + 64) + 1) + 4) & ~3
    Path(pdb).write_bytes(data)


def compile_object(source, machine="x64", options=("-O2",)):
    """Compiles a C, C++ or assembly file to an object beside it, and returns that."""
    made = Path(source).with_suffix(".obj")
    _tool("clang", f"--target={TARGETS[machine]}-pc-windows-msvc", "-g", "-gcodeview",
          "-ffreestanding", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector",
          "-mno-stack-arg-probe", *options, "-c", source, "-o", made)
    return made


def link(image, objects, machine="x64", entry=None, options=()):
    """Links an .exe, .dll or .sys. It names its PDB by a path on a machine that is not this one."""
    image = Path(image)
    pdb = image.with_suffix(".pdb")
    _tool("lld-link", "/debug", "/nodefaultlib", "/brepro", f"/machine:{machine}", f"/out:{image}",
          f"/pdb:{pdb}", rf"/pdbaltpath:C:\build\{pdb.name}", *LINK_OPTIONS[image.suffix],
          *([f"/entry:{entry}"] if entry else ["/dll", "/noentry"]), *options, *objects)
    return describe(image)


def build(image, sources, machine="x64", entry=None, compile_options=("-O2",), link_options=()):
    """Builds `image`, such as "out/app.exe", "lib.dll" or "disk.sys", with its PDB beside it.

    `sources` is C text, or else maps names such as "a.cpp" and "b.h" to texts. They are written
    beside the image. Without an `entry` function, the image is marked as a library.
    """
    image = Path(image).resolve()
    image.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(sources, str):
        sources = {f"{image.stem}.c": sources}
    for name, text in sources.items():
        (image.parent / name).write_text(text, encoding="utf-8")
    objects = [compile_object(image.parent / name, machine, compile_options)
               for name in sources if not name.endswith(".h")]
    return link(image, objects, machine, entry, link_options)
