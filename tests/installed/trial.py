"""The packages and a fresh clone, as a new user meets them. `./dev trial` runs this.

The clone is of what is committed.
"""
import os
import re
import sys
import unittest
import zipfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "windows"))
import wine  # noqa: E402
import installation  # noqa: E402
import support  # noqa: E402

SLOW_S = 1800
VERSION = support.run("--version").stdout.split()[1]


def package(pattern):
    [path] = (support.ROOT / "build" / "packages").glob(pattern.format(VERSION))
    return path


def do(*words):
    result = support.run(command=words, timeout=SLOW_S, status=None)
    if result.returncode != 0:
        raise AssertionError(f"{words} gave {result.returncode}:\n{result.stderr}{result.stdout}")
    return result.stdout


def clone(folder):
    do("git", "clone", "--quiet", support.ROOT.as_uri(), folder)


class Packages(installation.Case):
    def test_deb(self):
        do("dpkg-deb", "--extract", package("waketop_{}_*.deb"), "root")
        self.assert_complete(self.folder / "root" / "usr")

    def test_tarball(self):
        do("tar", "-xf", package("waketop-{}-linux-*.tar.gz"))
        [prefix] = self.folder.iterdir()
        self.assert_complete(prefix)

    def test_zip(self):
        with zipfile.ZipFile(package("waketop-{}-windows-x64.zip")) as archive:
            archive.extractall()
        [folder] = self.folder.iterdir()
        self.assertTrue((folder / "waketop.wprp").exists())
        for name in ("libuv1", "libzstd", "zlib", "pdcurses", "intel-processor-trace", "zydis",
                     "zycore-c", "mingw-w64", "libgcc", "libiberty"):
            self.assertRegex((folder / "licences" / f"{name}.txt").read_text(),
                             "(?i)copyright|public domain")

        machine = wine.Machine(self, wine.scenario("noisy"))
        command = ("wine", folder / "waketop.exe")
        self.assertEqual(support.report(machine.trace.name, command=command),
                         support.report(machine.trace.name))
        run = wine.Run(machine, (), {})
        live = support.report("-d", "1s", command=(*wine.LAUNCHER, command[1]), env=run.env)
        self.assertEqual(live["idle"]["basis"], "transitions")


class Clone(installation.Case):
    def test_it_builds_runs_and_installs(self):
        clone("a clone")
        self.assertIn(VERSION, do("a clone/dev", "run", "--version"))
        self.assert_works(*installation.away_from_checkout(), self.folder / "a clone/dev", "run")
        do("cmake", "--install", "a clone/build/release", "--prefix", "prefix")
        os.rename("a clone", "moved")  # the loader cannot preload from a path with a space
        self.assert_preloads(*installation.away_from_checkout(), "moved/build/release/waketop")
        do("rm", "-r", "moved")
        self.assert_complete(self.folder / "prefix")


class MinimalDebian(installation.Case):
    """Each test starts from nothing but debootstrap's smallest system."""

    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            raise unittest.SkipTest("debootstrap needs root")
        self.root = self.folder / "root"
        self.root.mkdir()
        suite = re.search(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[1]
        mirrors = do("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
        # Each mount is made in a namespace of its own, and ends with it.
        do("unshare", "--mount", "debootstrap", "--variant=minbase", suite, self.root,
           mirrors.split()[0])
        settings = do("apt-config", "dump", "--no-empty", "Acquire::http")  # a proxy, if any
        (self.root / "etc/apt/apt.conf.d/50host").write_text(settings)

    def inside(self, script):
        """Words that run a script in it, to which further words are the arguments."""
        enter = """mount --bind "$0" "$0"
                   for name in dev proc sys; do mount --rbind /$name "$0/$name"; done
                   exec chroot "$0" env PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "$@" """
        return ("unshare", "--mount", "sh", "-ec", enter, self.root, "sh", "-ec", script, "sh")

    def test_the_two_commands_of_the_readme(self):
        clone(self.root / "waketop")
        self.assertIn(VERSION, do(*self.inside("cd waketop; ./dev run --version")))
        self.assert_works(*self.inside('cd waketop; exec ./dev run "$@"'))
        self.assertIn("100% tests passed", do(*self.inside("cd waketop; ./dev test")))

    def test_the_deb_brings_what_it_needs_and_leaves_nothing(self):
        do("cp", package("waketop_{}_*.deb"), self.root / "waketop.deb")
        do(*self.inside("apt-get update; apt-get install -y --no-install-recommends /waketop.deb"))
        self.assert_works(*self.inside('exec waketop "$@"'))
        self.assert_preloads(*self.inside('exec waketop "$@"'))
        do(*self.inside("apt-get purge -y waketop"))
        self.assertEqual(list(self.root.glob("usr/**/*waketop*")), [])


if __name__ == "__main__":
    support.main()
