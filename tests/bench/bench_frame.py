"""What a frame costs with ten times the events behind it, whether denser or for longer."""
from measuring import Measure, storm_recording
from support import program, run

ROUNDS = 5
IDLE_TAB, HWP_TAB = 2, 4
MILLION_A_MINUTE = 2084  # each second, on each of 8 CPUs
SITUATIONS = {"live": "live", "whole": "whole history", "seeking": "moving the cursor",
              "panning-100": "panning, 100 ms cells", "panning-1": "panning, 1 ms cells"}


def frame_costs_ns(recording, tab):
    with recording.open("rb") as file:
        lines = run(tab, command=[program("frame_cost")], stdin=file).stdout.splitlines()
    return {situation: int(cost_ns) for situation, cost_ns in map(str.split, lines)}


def heap_measures():
    """Inlining gives the same stacks four times the frames."""
    def costs_ms(frames_per_call):
        lines = run(frames_per_call, command=[program("heap_frame_cost")]).stdout.splitlines()
        return {view: int(cost_ns) / 1e6 for view, cost_ns in map(str.split, lines)}

    plain, inlined = costs_ms(1), costs_ms(4)
    for view in inlined:
        yield Measure(f"Heap frame, 4,000 deep stacks with inlining: {view}", inlined[view], "ms",
                      plain[view], "without it", at_most=4)


def measures():
    yield from heap_measures()
    recordings = {"base": storm_recording(300, 200), "denser": storm_recording(300, 2000),
                  "longer": storm_recording(3000, 200),
                  "few changes": storm_recording(300, 200, 2),
                  "many changes": storm_recording(300, 200, MILLION_A_MINUTE)}
    rounds = [{name: frame_costs_ns(path, HWP_TAB if "changes" in name else IDLE_TAB)
               for name, path in recordings.items()} for _ in range(ROUNDS)]

    def best_us(name, situation):
        return min(costs[name][situation] for costs in rounds) / 1e3

    for name in ("denser", "longer"):
        for situation, words in SITUATIONS.items():
            yield Measure(f"frame, 10x {name}: {words}", best_us(name, situation), "us",
                          best_us("base", situation), "1x the events", at_most=1.5)
    for situation in ("live", "whole", "seeking"):
        yield Measure(f"HWP frame, a million QoS changes a minute: {SITUATIONS[situation]}",
                      best_us("many changes", situation), "us", best_us("few changes", situation),
                      "1,000 a minute", at_most=1.5)
