"""Runs a command on a build, and keeps what the old build made."""
import functools
import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import support

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waketop" / "compare"
Word = str | Path  # a Path is a file whose content decides the result
Digests = dict[str, str]  # by part: status, stdout, stderr, and each file that was written


def digest(path: Path) -> str:
    state = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


input_digest = functools.cache(digest)


def key(*words: Word) -> str:
    parts = [(word.name, input_digest(word)) if isinstance(word, Path) else word for word in words]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def digests(folder: Path) -> Digests:
    return {path.name: digest(path) for path in folder.iterdir()}


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    program: str = "waketop"  # within a build's folder
    piped: Path | None = None

    def __str__(self) -> str:
        pipe = f"cat {self.piped} | " if self.piped else ""
        return pipe + " ".join(map(str, (self.program, *self.words)))


def waketop(*words: Word, piped: Path | None = None) -> Command:
    return Command(words, piped=piped)


def generator(name: str, *words: Word) -> Command:
    return Command(words, f"tests/{name}")


@dataclass(frozen=True)
class Build:
    folder: Path

    def run_in(self, folder: Path, command: Command) -> None:
        """Adds the files status, stdout and stderr to those that the command writes there."""
        with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as errors:
            try:
                status = str(subprocess.run(
                    [self.folder / command.program, *command.words], cwd=folder,
                    input=command.piped.read_bytes() if command.piped else b"", stdout=out,
                    stderr=errors, env=support.environment(), timeout=support.TIMEOUT_S).returncode)
            except subprocess.TimeoutExpired:
                status = "timed out"
        (folder / "status").write_text(f"{status}\n")

    @contextmanager
    def run(self, command: Command) -> Iterator[Path]:
        """Yields a temporary folder with all that the command gave."""
        with tempfile.TemporaryDirectory(prefix="waketop-compare-") as folder:
            self.run_in(Path(folder), command)
            yield Path(folder)


class OldBuild(Build):
    def keep(self, words: tuple[Word, ...], fill: Callable[[Path], object]) -> Path:
        """The cached folder that these words stand for. `fill` is called if there is none yet."""
        kept = CACHE / key(self.folder / "waketop") / key(*words)
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            # Another run may share the cache, so a folder appears whole or not at all.
            with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
                fresh = Path(scratch) / "fresh"
                fresh.mkdir()
                fill(fresh)
                try:
                    fresh.rename(kept)
                except OSError:
                    if not kept.exists():
                        raise
        return kept

    def identity(self, command: Command) -> tuple[Word, ...]:
        # Messages quote paths, so those count as well as the contents.
        return str(command), self.folder / command.program, *command.words, command.piped or ""

    def outputs(self, command: Command) -> Path:
        """A lasting folder with all that the command gave."""
        return self.keep(("outputs", *self.identity(command)),
                         lambda folder: self.run_in(folder, command))

    def digests(self, command: Command) -> Digests:
        def fill(folder: Path) -> None:
            with self.run(command) as outputs:
                (folder / "digests").write_text(json.dumps(digests(outputs)))

        kept = self.keep(("digests", *self.identity(command)), fill)
        return json.loads((kept / "digests").read_text())
