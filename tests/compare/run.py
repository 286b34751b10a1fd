"""Shows whether two builds give the same reports, exports, diffs, traces and recordings.

Standard output, standard error, the exit status and every written file are compared byte for byte.
The status is 1 if any differs. Where the old build differs from itself, the command is listed as
unsteady instead. Inputs and the old build's results are kept in ~/.cache/waketop/compare.
"""
import argparse
import itertools
import os
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "end_to_end"))
from builds import Build, Command, Digests, OldBuild, digests  # noqa: E402
from commands import commands_for  # noqa: E402
from inputs import GROUPS, Input  # noqa: E402

RERUNS = 12  # of the old build, to see whether it differs from itself
DIFFS_SHOWN, DIFF_LINES, DIFF_COLUMNS = 20, 16, 200


@dataclass
class Verdict:
    command: Command
    diff: str = ""
    unsteady: list[str] = field(default_factory=list)  # parts


def differing(one: Digests, other: Digests) -> set[str]:
    return {part for part, _ in one.items() ^ other.items()}


def short_diff(old: Path, new: Path) -> str:
    if not (old.exists() and new.exists()):
        return f"Only the {'old' if old.exists() else 'new'} build wrote {old.name}.\n"
    labels = "--label", f"old/{old.name}", "--label", f"new/{new.name}"
    with subprocess.Popen(["diff", "-U1", *labels, old, new], stdout=subprocess.PIPE, text=True,
                          errors="replace") as diff:
        assert diff.stdout
        return "".join(line.rstrip("\n")[:DIFF_COLUMNS] + "\n"
                       for line in itertools.islice(diff.stdout, DIFF_LINES))


def compare(old: OldBuild, new: Build, command: Command) -> Verdict:
    remembered = old.digests(command)
    with new.run(command) as ours:
        found = digests(ours)
        if found == remembered:
            return Verdict(command)
        # Only fresh runs may excuse a difference: the machine may have changed under the cache.
        with old.run(command) as theirs:
            expected = digests(theirs)
            parts = differing(expected, found)
            varying: set[str] = set()
            for _ in range(RERUNS):
                if parts <= varying:
                    break
                with old.run(command) as again:
                    varying |= differing(expected, digests(again))
            return Verdict(command,
                           "".join(short_diff(theirs / part, ours / part)
                                   for part in sorted(parts - varying)),
                           sorted(varying | differing(expected, remembered)))


def gather(old: OldBuild) -> list[tuple[Input, Input]]:
    """Each input with its neighbour: the one before it in its group, of its kind if possible."""
    pairs = []
    for group in GROUPS:
        try:
            members = list(group(old))
        except unittest.SkipTest as reason:
            print(f"LEFT OUT {group.__name__}: {reason}")
            continue
        for index, one in enumerate(members):
            others = members[index + 1:] + members[:index]
            alike = [other for other in others if other.path.suffix == one.path.suffix]
            pairs.append((one, (alike or others or [one])[-1]))
    return pairs


def show(verdicts: list[tuple[Input, Verdict]]) -> None:
    """Commands that differ in the same way are shown once, with the names of their inputs."""
    by_diff: dict[str, list[tuple[Input, Verdict]]] = {}
    for one, verdict in verdicts:
        if verdict.unsteady:
            print(f"UNSTEADY {one.name} ({', '.join(verdict.unsteady)}): {verdict.command}")
        if verdict.diff:
            by_diff.setdefault(verdict.diff, []).append((one, verdict))
    for number, (diff, [(one, verdict), *others]) in enumerate(by_diff.items()):
        print(f"DIFFERENT {one.name}: {verdict.command}")
        if number < DIFFS_SHOWN:
            print(diff, end="")
        if others:
            print(f"Likewise {len(others)} more, of", *sorted({other.name for other, _ in others}))


def build_folder(text: str) -> Path:
    folder = Path(text).resolve()
    if not all((folder / program).exists() for program in ("waketop", "tests/synthesize")):
        raise argparse.ArgumentTypeError(f"{text} holds no build of waketop and its tests")
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", metavar="OLD_BUILD", type=build_folder)
    parser.add_argument("new", metavar="NEW_BUILD", type=build_folder)
    parser.add_argument("patterns", metavar="PATTERN", nargs="*", default=[""],
                        help="part of an input's name, such as scenarios/, live/ or .dmp")
    arguments = parser.parse_args()
    old, new = OldBuild(arguments.old), Build(arguments.new)
    pairs = gather(old)
    for pattern in arguments.patterns:
        if not any(pattern in one.name for one, _ in pairs):
            parser.error(f"no input has {pattern} in its name")
    pairs = [pair for pair in pairs if any(part in pair[0].name for part in arguments.patterns)]

    def compare_all(pair: tuple[Input, Input]) -> list[tuple[Input, Verdict]]:
        return [(pair[0], compare(old, new, command)) for command in commands_for(old, *pair)]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(itertools.chain.from_iterable(pool.map(compare_all, pairs)))
    show(verdicts)
    different = sum(bool(verdict.diff) for _, verdict in verdicts)
    unsteady = sum(bool(verdict.unsteady) for _, verdict in verdicts)
    print(f"{len(pairs)} inputs, {len(verdicts)} commands: "
          f"{different} different, {unsteady} unsteady")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
