"""The commands that apply to an input, going by what the old build finds in it."""
from collections.abc import Iterator

import support
from builds import Command, OldBuild, Word, waketop
from inputs import Input

FORMATS = {"report": ("text", "json", "csv", "openmetrics"),
           "export": ("jsonl", "trace-event", "folded"),
           "diff": ("text", "json"),
           "trace": ("instructions", "addresses", "packets", "calls")}
TRIGGERS = ("wakes>200/s", "busy>5ms", "growth>10KiB/s", "dpc>100us", "silent>1s")
RISES = ("wakes>+10%", "busy>+5%", "growth>+10KiB/s", "dpc>+100us")


def in_every_format(verb: str, *words: Word) -> Iterator[Command]:
    for kind in FORMATS[verb]:
        yield waketop(verb, *words, "--format", kind)


def middle_half(duration_ns: int) -> tuple[str, ...]:
    return "--from", f"{duration_ns // 4}ns", "--to", f"{duration_ns * 3 // 4}ns"


def commands_for(old: OldBuild, one: Input, neighbour: Input) -> Iterator[Command]:
    source = one.path, *one.options
    convert = waketop("record", *source, "-o", "out.wtr")
    if one.origin:
        yield one.origin
    yield convert
    yield waketop("trace", *source)
    yield waketop("report", "-", *one.options, piped=one.path)
    yield from in_every_format("report", *source)
    yield from in_every_format("export", *source)
    yield from in_every_format("diff", one.path, one.path)
    yield from in_every_format("diff", one.path, neighbour.path)

    text = (old.outputs(waketop("report", *source, "--format", "json")) / "stdout").read_text()
    if not text:  # the input is refused
        return
    report = support.parse_json(text)
    yield waketop("report", *source, "--ascii", "-o", "out.txt")
    yield from in_every_format("report", *source, "--buckets", "50us,1ms,20ms")
    for rise in RISES:  # apart, because one that cannot be judged ends the command
        yield waketop("diff", neighbour.path, one.path, "--fail-if", rise)

    if (recording := old.outputs(convert) / "out.wtr").exists():
        yield waketop("report", recording, "--format", "json")
        yield waketop("export", recording)

    if (duration_ns := report["source"]["duration_ns"]) > 1:  # an untimed trace lasts 1 ns
        part = *source, *middle_half(duration_ns)
        yield from in_every_format("report", *part)
        yield from in_every_format("export", *part)
        yield waketop("record", *part, "-o", "-")
        triggers = [word for trigger in TRIGGERS for word in ("--trigger", trigger)]
        yield waketop("record", *source, *triggers, "--before", "500ms", "--after", "250ms",
                      "-o", "out.wtr")

    for number, snapshot in enumerate(report.get("traces") or (), 1):
        chosen = *source, "--snapshot", str(number)
        yield from in_every_format("trace", *chosen)
        yield from in_every_format("export", *chosen)
        if snapshot["tid"]:
            yield waketop("report", *source, "--tid", str(snapshot["tid"]))
