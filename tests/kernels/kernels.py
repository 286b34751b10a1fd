"""Debian's kernels: found through apt, downloaded once, and never installed."""
import fnmatch
import functools
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "waketop" / "kernels"
# The packages that depend on the current revision of each, in Debian 12.
META_PACKAGES = {
    "6.1": "linux-image-amd64",
    "6.12": "linux-image-6.12-amd64",
    "6.1-rt": "linux-image-rt-amd64",
    "6.12-rt": "linux-image-6.12-rt-amd64",
}
ALL = tuple(META_PACKAGES)


class Unavailable(Exception):
    pass


def current_package(name):
    listing = subprocess.run(["apt-cache", "depends", META_PACKAGES[name]], text=True,
                             capture_output=True, env={**os.environ, "LC_ALL": "C"}).stdout
    series = re.escape(name.removesuffix("-rt"))
    found = re.search(rf"Depends: (linux-image-{series}\.\S+)", listing)
    if not found:
        raise Unavailable(f"apt knows no Linux {name} by the name of {META_PACKAGES[name]}")
    return found[1]


class Kernel:
    def __init__(self, name):
        self.name = name
        package = current_package(name)
        self.folder = CACHE / name / package
        if not self.folder.exists():
            self._download(package)
        self.image = self.file("vmlinuz-*")

    def _download(self, package):
        shutil.rmtree(self.folder.parent, ignore_errors=True)  # earlier revisions
        self.folder.parent.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
            result = subprocess.run(["apt-get", "download", "-qq", package], cwd=scratch,
                                    text=True, capture_output=True)
            if result.returncode != 0:
                raise Unavailable(f"{package} could not be downloaded:\n{result.stderr}")
            self.folder.mkdir()
            next(Path(scratch).glob("*.deb")).rename(self.folder / "package.deb")

    def file(self, pattern):
        """Unpacks the package's first file with such a name, such as "dummy.ko", and returns its
        path. A compressed module is found by its plain name."""
        for path in self.folder.glob(pattern):
            return path
        unpack = ["dpkg-deb", "--fsys-tarfile", self.folder / "package.deb"]
        with subprocess.Popen(unpack, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as dpkg, \
                tarfile.open(fileobj=dpkg.stdout, mode="r|") as archive:
            for member in archive:
                name = Path(member.name).name.removesuffix(".xz")
                if member.isfile() and fnmatch.fnmatch(name, pattern):
                    data = archive.extractfile(member).read()
                    return self._keep(name, lzma.decompress(data) if member.name.endswith(".xz")
                                      else data)
        raise FileNotFoundError(f"Linux {self.name} has no {pattern}")

    def _keep(self, name, data):
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as partial:
            partial.write(data)
        return Path(partial.name).rename(self.folder / name)


@functools.cache
def fetch(name):
    return Kernel(name)
