"""Comparing two captures, and the metrics that are made of the same figures."""
import os
import re
import shutil
from pathlib import Path

import support
from captures import EVENTS_CHUNK, FILE_HEADER_BYTES, NS_PER_S, chunk, kernel_idle_ns
from support import ROOT, need_tracing, parse_json, program, report, run
from test_synthetic import synthesize, synthesize_named

HOSTILE = "a\"b\\c\033[2J\u009b"


def trace(name, scenario):
    os.rename(synthesize(scenario), name)
    return name


def ticking(name, period_ms, seconds=2, cpus=2, busy_us=100):
    return trace(name, f"cpus {cpus}\nlength {seconds}s\ncpu all every {period_ms}ms until "
                       f"{seconds}s sleep {period_ms * 1000 - busy_us}us 0\n")


def quiet_and_noisy():
    """The same machine without the thread tick-1k, and with it."""
    scenario = (ROOT / "tests" / "scenarios" / "noisy.txt").read_text()
    quiet = re.sub(r"(?m)^cpu [01] .* every [15]ms .*\n", "", scenario)
    return trace("quiet.etl", quiet + "cpu 0-1 sleep 3s 1\n"), trace("noisy.etl", scenario)


def many_wakers(count):
    """Thread i wakes CPU 0, i + 1 times."""
    lines = [f"cpus 2\nlength {count}s\nprocess 41 {HOSTILE}"]
    for index in range(count):
        when = f"every 10ms until {index * 1000 + index * 10 + 10}ms"
        lines += [f"thread {100 + index} 41 thread-{index}",
                  f"cpu 0 at {index}s {when} sleep 5ms 0",
                  f"cpu 1 at {index * 1000 + 4}.999ms {when} tid {100 + index} "
                  "kernel 0x0532 v2 u32:7,0",
                  f"cpu 0 at {index * 1000 + 5}.01ms {when} switch 0 7",
                  f"cpu 0 at {index * 1000 + 6}ms {when} switch 7 0"]
    return trace("many.etl", "\n".join(lines) + "\n")


def heap(name, kib_per_s):
    """Process 42 holds 1 MiB, and then gains or loses 1 KiB blocks at that rate."""
    def allocate(when, block):
        return f"cpu 0 at {when}ms pid 42 tid 7 kernel 0x1021 v2 ptr:1,1024,{1024 * block} u32:3"

    def free(when, block):
        return f"cpu 0 at {when}ms pid 42 tid 7 kernel 0x1024 v2 ptr:1,{1024 * block} u32:3"

    lines = ["cpus 1\nlength 10s\nprocess 42 app.exe"]
    lines += [allocate(1, block) for block in range(1, 1025)]
    for step in range(1, 10 * abs(kib_per_s)):
        when = 1000 * step // abs(kib_per_s)
        lines.append(allocate(when, 1024 + step) if kib_per_s > 0 else free(when, step))
    return trace(name, "\n".join(lines) + "\n")


def partial_dump():
    """It claims 25 CPUs, and holds 24."""
    run("bitmap", "whole.dmp", command=[program("synthesize_dump")])
    content = bytearray(Path("whole.dmp").read_bytes())
    content[0x34] = 25
    Path("part.dmp").write_bytes(content)
    return "part.dmp"


def diff(*arguments, **options):
    return parse_json(run("diff", "--format", "json", *arguments, **options).stdout)


def changes_of(ours, figure):
    return [change for change in ours["changes"] if change["figure"] == figure]


class Diff(support.Case):
    def test_names_the_noisy_thread_and_fails_the_threshold(self):
        files = quiet_and_noisy()
        ours = diff(*files, "--fail-if", "wakes>+10%", "--fail-if", "dpc>+1us", status=3)
        worst = changes_of(ours, "waker_wakeups")[0]
        self.assertEqual(worst["labels"], {"process": "noisy.exe", "thread": "tick-1k",
                                           "module": None, "cause": "timer"})
        self.assertEqual((worst["before"], round(worst["after"])), (0, 1000))
        self.assertEqual([verdict["failed"] for verdict in ours["thresholds"]], [True, False])
        weights = [change["weight"] for change in ours["changes"]]
        self.assertEqual(weights, sorted(weights, reverse=True))
        text = run("diff", *files, "--fail-if", "wakes>+10%", status=3).stdout
        self.assertRegex(text, r"noisy.exe/tick-1k \(timer\) +0/s +1000/s +\+1000/s +new")
        self.assertIn("FAILED wakes>+10%", text)
        run("diff", *reversed(files), "--fail-if", "wakes>+10%")

    def test_a_file_against_itself_or_its_recording_shows_no_change(self):
        run("record", synthesize_named("laptop"), "-o", "copy.wtr")
        for other in ("trace.etl", "copy.wtr"):
            ours = diff("trace.etl", other, "--fail-if", "wakes>+0%", "--fail-if", "busy>+0%")
            self.assertEqual((ours["changes"], ours["not_shared"]), ([], []))
            self.assertGreater(ours["compared"], 40)
        piped = run("diff", "-", "copy.wtr", input=Path("copy.wtr").read_bytes())
        self.assertIn("No change", piped.stdout)

    def test_lengths_do_not_matter(self):
        self.assertEqual(diff(ticking("a.etl", 10, 2), ticking("b.etl", 10, 7))["changes"], [])

    def test_sleep_does_not_matter(self):
        naps = "cpu 0 at {0}s every 10ms until {1}s sleep 9ms 0\n" \
               "cpu 0 at {0}.009005s every 10ms until {1}s kernel 0x0f43 v2 ago:4us ptr:9 u32:1\n"
        awake = trace("awake.etl", "cpus 1\nlength 4s\n" + naps.format(0, 4))
        slept = trace("slept.etl", "cpus 1\nlength 900s\n" + naps.format(0, 2) +
                      "cpu 0 at 2s kernel 0x1230 v2\ncpu 0 at 898s kernel 0x1231 v2\n" +
                      naps.format(898, 900))
        self.assertEqual(diff(awake, slept)["changes"], [])

    def test_thresholds_are_exact(self):
        files = ticking("a.etl", 10), ticking("b.etl", 8, busy_us=400)  # 200 to 250, 1% to 5%
        for condition, status in [("wakes>+25%", 0), ("wakes>+24.9%", 3), ("wakes>+50/s", 0),
                                  ("wakes>+49/s", 3), ("busy>+4%", 0), ("busy>+3.9%", 3)]:
            with self.subTest(condition):
                run("diff", *files, "--fail-if", condition, status=status)

    def test_shrinking_less_is_not_growth(self):
        shrinking = heap("shrinking.etl", -100)
        for kib_per_s, status in [(-10, 0), (10, 0), (50, 3)]:
            with self.subTest(kib_per_s):
                run("diff", shrinking, heap("after.etl", kib_per_s), "--fail-if", "growth>+20KiB/s",
                    status=status)

    def test_a_dump_that_lacks_cpus_has_no_counts_to_compare(self):
        ours = diff(partial_dump(), "whole.dmp")
        self.assertEqual(len(report("part.dmp")["dump"]["captured"]), 24)
        self.assertIn("idle CPUs: only after", [item["what"] for item in ours["not_shared"]])

    def test_an_unknown_number_of_cpus_is_no_number(self):
        run("record", ticking("a.etl", 10), "-o", "a.wtr")
        # From 0 for 100 ns, in units of 1 ns, with six empty columns
        no_lanes = chunk(EVENTS_CHUNK, bytes([0, 100, 1] + [0, 0] * 6))
        Path("bare.wtr").write_bytes(Path("a.wtr").read_bytes()[:FILE_HEADER_BYTES] + no_lanes)
        self.assertIsNone(report("bare.wtr")["source"]["cpu_count"])
        ours = diff("a.wtr", "bare.wtr")
        self.assertEqual((ours["before"]["cpu_count"], ours["after"]["cpu_count"]), (2, None))
        self.assertRegex(run("diff", "a.wtr", "bare.wtr").stdout, r"(?m)^after .*, [0-9.]+ s$")

    def test_performance_requests(self):
        synthesize_named("hybrid")
        run("record", "trace.etl", "--to", "1.5s", "-o", "early.wtr")
        run("record", "trace.etl", "--from", "3s", "--to", "3.5s", "-o", "late.wtr")
        ours = diff("early.wtr", "late.wtr")
        for figure, wanted in [("cpu_request_epp", ("0", 127, 255)), ("cpu_parked", ("7", 0, 100))]:
            self.assertEqual([(change["labels"]["cpu"], change["before"], change["after"])
                              for change in changes_of(ours, figure)], [wanted])

    def test_other_machines_compare_on_what_they_share(self):
        ours = diff(ticking("a.etl", 10), ticking("b.etl", 5, cpus=12))
        self.assertEqual([(change["labels"]["cpu"], change["change"])
                          for change in changes_of(ours, "cpu_wakeups")], [("0", 100), ("1", 100)])
        unshared = [item["what"] for item in ours["not_shared"]]
        self.assertIn("CPUs: 2 before, 12 after", unshared)
        self.assertIn("wake-ups by CPU: 10 of 12 rows only after", unshared)

    def test_a_figure_that_one_lacks_is_not_zero_and_passes_no_threshold(self):
        run("bitmap", "crash.dmp", command=[program("synthesize_dump")])
        files = "crash.dmp", ticking("a.etl", 10)
        ours = diff(*files)
        self.assertEqual(ours["changes"], [])
        self.assertLessEqual({"idle", "interrupts", "dump"},
                             {item["section"] for item in ours["not_shared"]})
        result = run("diff", *files, "--fail-if", "wakes>+10%", status=1)
        self.assertIn("cannot judge 'wakes>+10%'", result.stderr)

    def test_names_stay_text(self):
        files = quiet_and_noisy()[0], many_wakers(2)
        self.assertIn("a\"b\\c?[2J?", [change["labels"]["process"] for change in
                                       changes_of(diff(*files), "waker_wakeups")])
        self.assertNotRegex(run("diff", *files).stdout, "[\033\u009b]")

    def test_mistakes(self):
        file = ticking("a.etl", 10)
        for words, status, advice in [((file,), 2, "two files"), ((file,) * 3, 2, "a third"),
                                      (("-", "-"), 2, "only one"),
                                      ((file, file, "--format", "csv"), 2, "text and json"),
                                      ((file, "gone", "--fail-if", "wakes>10"), 2, "wakes>+10%"),
                                      ((file, "gone", "-o", "out"), 1, "cannot open gone"),
                                      (("gone", file, "-o", file), 1, "being read")]:
            with self.subTest(words):
                self.assertIn(advice, run("diff", *words, status=status).stderr)
                self.assertEqual(os.listdir(), [file])

    def test_live_recordings(self):
        need_tracing()
        if not {0, 1} <= os.sched_getaffinity(0):
            self.skipTest("the workload needs CPUs 0 and 1")
        run("record", "-d", "1s", "-o", "quiet.wtr")
        script = 'cat /proc/stat >before; "$0" 2; cat /proc/stat >after'
        run("record", "-o", "noisy.wtr", "--", "sh", "-c", script, program("noisy"))
        before, after = (kernel_idle_ns(Path(name).read_text()) for name in ("before", "after"))
        if after[1] - before[1] < NS_PER_S // 5:
            self.skipTest("by /proc/stat, other work left CPU 1 too little idle time")
        rises = [change for change in changes_of(diff("quiet.wtr", "noisy.wtr"), "waker_wakeups")
                 if change["labels"]["thread"] == "tick-1k"]
        self.assertGreater(sum(change["change"] for change in rises), 0)


class Metrics(support.Case):
    def metrics(self, *arguments):
        text = run("report", "--format", "openmetrics", *arguments).stdout
        self.assertTrue(text.endswith("\n# EOF\n"))
        samples = [line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#"]
        self.assertEqual(len(dict(samples)), len(samples))
        return {series.removeprefix("waketop_"): float(value) for series, value in samples}

    def test_carry_the_scenario_s_figures_in_base_units(self):
        ours = self.metrics(synthesize_named("noisy"))
        wakers = 'waker_wakeups_per_second{process="noisy.exe",thread="poll-50",module="",cause='
        self.assertAlmostEqual(ours["window_seconds"], 3.001)
        self.assertAlmostEqual(ours[wakers + '"timer"}'], 150 / 3.001)
        self.assertAlmostEqual(ours['cpu_idle_state_ratio{cpu="1",index="0",state="C1"}'],
                               3000 * 950e-6 / 3.001)
        self.assertAlmostEqual(ours['longest_interrupt_seconds{module="wifi.sys",kind="dpc"}'],
                               3e-4)

    def test_leave_out_what_is_not_known(self):
        run("bitmap", "crash.dmp", command=[program("synthesize_dump")])
        ours = self.metrics("crash.dmp")
        self.assertEqual(ours["dump_deep_idle_cpus"], 23)
        self.assertNotIn("wakeups_per_second", ours)
        self.assertNotIn("dump_deep_idle_cpus", self.metrics(partial_dump()))

    def test_labels_are_bounded_and_the_rest_adds_up(self):
        ours = self.metrics(many_wakers(40))
        rates = [value for series, value in ours.items() if series.startswith("waker_")]
        self.assertEqual(len(rates), 21)
        self.assertAlmostEqual(sum(rates), sum(range(41)) / 40)

    def test_a_file_appears_whole_and_others_may_read_it(self):
        recorder = ("report", "--format", "openmetrics", "-o", "waketop.prom")
        self.assertEqual(run(*recorder, "--", "sh", "-c", "ls | grep -c 'prom$'").stdout, "0\n")
        self.assertEqual(os.stat("waketop.prom").st_mode & 0o777, 0o644)
        first = Path("waketop.prom").read_text()
        self.assertEqual(run(*recorder, "--", "cat", "waketop.prom").stdout, first)
        second = Path("waketop.prom").read_text()
        self.assertNotEqual(second, first)
        run(*recorder, "gone.wtr", status=1)
        self.assertEqual(Path("waketop.prom").read_text(), second)
        self.assertEqual(os.listdir(), ["waketop.prom"])

    def test_promtool_accepts_them(self):
        if not shutil.which("promtool"):
            self.skipTest("promtool, from the prometheus package, is not installed")
        run("bitmap", "crash.dmp", command=[program("synthesize_dump")])
        for source in [("crash.dmp",), (many_wakers(30),), (synthesize_named("hybrid"),),
                       ("-d", "3s")]:
            with self.subTest(source):
                text = run("report", "--format", "openmetrics", *source).stdout
                run("check", "metrics", command=["promtool"], input=text.encode())


if __name__ == "__main__":
    support.main()
