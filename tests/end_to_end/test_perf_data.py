"""Tracepoints from perf.data: files that perf writes here, and those of imagined machines."""
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import perf_files
import support
from captures import check_sums, each_cpu, unpacked
from perf_files import KERNEL, PerfFile, string, strings, u32, words
from support import PERF, WAKETOP, need_tracing, program, report, run, wait_until

IDLE, SWITCH, WAKEUP, TIMER = perf_files.TRACEPOINTS
US = 1000
CPU = max(os.sched_getaffinity(0))


def exported(path, **options):
    return [json.loads(line) for line in run("export", path, **options).stdout.splitlines()]


def periods_in(path):
    """Each whole period as its CPU, start and end."""
    since, periods = {}, []
    for event in exported(path):
        if event["kind"] == "idle_exit" and since.get(event["cpu"]) is not None:
            periods.append((event["cpu"], since[event["cpu"]], event["time_ns"]))
        if event["kind"] in ("idle_enter", "idle_exit", "loss", "cpu_state"):
            since[event["cpu"]] = event["time_ns"] if event["kind"] == "idle_enter" else None
    return sorted(periods)


class Imagined(support.Case):
    def report(self, data, **options):
        Path("perf.data").write_bytes(data)
        figures = report("perf.data", **options)
        check_sums(self, figures)
        self.assertEqual((figures["source"]["undecoded"], figures["source"]["late"]), (0, 0))
        return figures

    def refusal(self, data):
        Path("perf.data").write_bytes(data)
        return run("report", "perf.data", status=1).stderr

    def storm(self, **layout):
        """All of one CPU's ring comes before any of the other's."""
        file = PerfFile(TIMER, IDLE, **layout)
        for cpu in (1, 0):
            for start_us in range(0, 3_000_000, 1000):
                file.sleep(cpu, start_us, start_us + 300 + 400 * cpu, state=2 + cpu)
        return file

    def test_every_layout_and_container_gives_the_same_periods(self):
        usual, every = self.storm(), perf_files.USUAL | perf_files.READ | perf_files.CALL_CHAIN
        old = perf_files.USUAL & ~perf_files.IDENTIFIER | perf_files.ID
        for name, data in {"plain": usual.plain(), "piped": usual.piped(),
                           "compressed": usual.plain(81), "padded": usual.piped(83),
                           "more fields": self.storm(fields=every).plain(),
                           "no identifier": self.storm(fields=old).plain()}.items():
            with self.subTest(name):
                figures = self.report(data)
                self.assertEqual(each_cpu(figures, "periods"), [3000, 3000])
                self.assertEqual(each_cpu(figures, "idle_ns"), [900_000 * US, 2_100_000 * US])
                self.assertEqual((figures["idle"]["basis"], figures["warnings"]),
                                 ("transitions", []))
        self.assertEqual({(event["cpu"], event["state"]) for event in exported("perf.data")
                          if event["kind"] == "idle_enter"}, {(0, 2), (1, 3)})

    def test_a_constant_is_no_state(self):
        file = PerfFile(IDLE)
        file.sleep(0, 0, 10)
        self.report(file.plain())
        self.assertEqual([event["state"] for event in exported("perf.data")
                          if event["kind"] == "idle_enter"], [None])

    def test_a_loss_reaches_back_to_the_event_before_it_however_far(self):
        losses = {"lost": (2, words(101, 7)), "throttled": (5, words(0, 101, 101)), "untold": None}
        for name, loss in losses.items():
            with self.subTest(name):
                file = PerfFile(TIMER, IDLE)
                file.sample(IDLE, 1, 100, 1, 1)
                for start_us in range(0, 5_000_000, 1000):
                    file.sleep(0, start_us, start_us + 500)
                if loss:
                    file.other(loss[0], 1, 4_999_600, loss[1], IDLE)
                file.sleep(1, 4_999_700, 5_000_000)
                figures = self.report(file.plain())
                self.assertEqual(each_cpu(figures, "unknown_ns"), [0, 4_999_600 * US])
                self.assertEqual(each_cpu(figures, "periods"), [5000, 1])
                self.assertEqual(figures["source"]["lost"], 7 if name == "lost" else 0)

    def test_a_cpu_that_sleeps_until_the_end_was_asleep_from_the_start(self):
        file = self.storm()
        file.sample(IDLE, 2, 2_999_000, 0xffffffff, 2)
        self.assertEqual(each_cpu(self.report(file.plain()), "idle_ns")[2], 2_999_000 * US)

    def test_a_loss_at_the_end_is_known_from_perf_s_total(self):
        file = PerfFile(IDLE)
        file.sleep(0, 0, 100)
        file.sleep(1, 0, 900)
        file.other(13, 0, 0, words(40))
        figures = self.report(file.plain())
        self.assertEqual((each_cpu(figures, "unknown_ns"), figures["source"]["lost"]),
                         ([800 * US, 0], 40))

    def test_a_cut_file_is_unknown_after_each_cpu_s_last_event(self):
        data = self.storm().piped()
        figures = self.report(data[:len(data) - 2000 * 80 - 3])
        self.assertTrue(figures["source"]["truncated"])
        self.assertEqual(each_cpu(figures, "periods"), [1999, 3000])
        self.assertEqual(each_cpu(figures, "unknown_ns"), [1_000_700 * US, 0])
        self.assertIn("its end is missing", self.refusal(self.storm().plain()[:100_000]))

    def test_a_cut_among_the_descriptions_is_named(self):
        file = self.storm()
        file.features[3] = string("faraway")
        data = file.plain()
        self.assertIn("its end is missing", self.refusal(data[:data.index(b"name: cpu_idle") + 20]))
        figures = self.report(data[:-60])
        self.assertTrue(figures["source"]["truncated"])
        self.assertEqual(each_cpu(figures, "periods"), [3000, 3000])

    def test_joined_files_are_read_apart(self):
        first, second = self.storm(), PerfFile(IDLE)
        first.features.update({3: string("faraway"), 40: bytes(300)})  # one of a later perf
        second.sleep(0, 4_000_000, 4_000_100)
        plain, piped, packed = first.plain(), first.piped(), first.piped(81)
        # The last is cut so that its next record would be the other file's first.
        for number, data in enumerate((plain, piped, packed, plain[:-320], packed[:-500],
                                       piped[:-3], piped[:-16])):
            alone = self.report(data)
            for other in (second.plain(), second.piped()):
                with self.subTest(number, other=len(other)):
                    figures = self.report(data + other)
                    [warning] = set(figures["warnings"]) - set(alone["warnings"])
                    self.assertIn(f"a perf.data file, add --offset {len(data)}.", warning)
                    self.assertEqual(figures, {**alone, "warnings": figures["warnings"]})
        self.assertEqual(each_cpu(report("perf.data", "--offset", len(data)), "periods"), [1])
        self.assertIn("3 bytes of no known kind", str(self.report(plain + b"ok\n")["warnings"]))
        for useless in (PerfFile(TIMER).plain(), plain[:100_000], plain[:50]):
            self.assertIn(f"--offset {len(useless)}.", self.refusal(useless + plain))

    def test_switches_alone_give_idle_time_and_wakers(self):
        file = PerfFile(SWITCH, WAKEUP)
        file.other(3, 0, 0, u32(40, 40) + b"server\0")
        file.other(3, 0, 0, u32(40, 41) + b"sender\0")
        file.switch(1, 0, 0, 41, "sender")
        for start_us in range(0, 10_000, 1000):
            file.switch(0, start_us, 7, 0)
            file.sample(WAKEUP, 1, start_us + 590, b"worker", 7, tid=41)
            file.switch(0, start_us + 600, 0, 7)
        figures = self.report(file.plain())
        self.assertEqual(figures["idle"]["basis"], "context-switches")
        self.assertEqual(each_cpu(figures, "idle_ns"), [6000 * US, 0])
        self.assertEqual([(event["cause"], event["process"], event["thread"], event["pid"])
                          for event in exported("perf.data")
                          if event["kind"] == "idle_exit" and event["cpu"] == 0],
                         [("thread", "server", "sender", 40)] * 10)

    def test_what_proves_no_period_is_refused_with_its_reason(self):
        sparse = perf_files.USUAL & ~perf_files.PERIOD
        for layout in ({"period": 10, "fields": sparse}, {"flags": perf_files.BY_FREQUENCY}):
            self.assertIn("only some of the", self.refusal(self.storm(**layout).plain()))
        self.assertIn("neither power:cpu_idle nor", self.refusal(PerfFile(TIMER).piped()))

    def test_a_damaged_description_is_named(self):
        file = PerfFile(IDLE, SWITCH)
        file.sleep(0, 0, 10)
        figures = self.report(file.plain().replace(b"prev_comm[16]", b"prev_comm[\x006]"))
        self.assertEqual(each_cpu(figures, "periods"), [1])
        self.assertIn("description of sched:sched_switch is damaged", str(figures["warnings"]))

    def test_intel_pt_lies_on_the_same_timeline(self):
        file = self.storm()
        file.trace(2_000_000, bytes.fromhex("0282" * 8 + "0223" + "00" * 6))
        figures = self.report(file.plain())
        self.assertEqual(each_cpu(figures, "periods"), [3000, 3000])
        self.assertEqual([(trace["bytes"], trace["at_ns"]) for trace in figures["traces"]],
                         [(24, 2_000_000 * US)])

    def test_only_a_trace_of_the_kernel_tells_where_that_lay(self):
        for flags in (0, perf_files.EXCLUDE_KERNEL):
            file = PerfFile(IDLE)
            file.map_kernel()
            file.records.append(perf_files.record(64, u32(8, 48) + words(0, 1, 0, 0, flags)))
            file.trace(0, bytes.fromhex("0282" * 8 + "0223" + "00" * 6))
            copy = run("record", "-", "-o", "-", input=file.piped(), binary=True).stdout
            self.assertEqual(b"[kernel.kallsyms]" in unpacked(copy), flags == 0)

    def test_the_machine_is_the_file_s(self):
        file = self.storm()
        file.features.update({
            3: string("faraway"), 7: u32(5, 4), 8: string("Imagined CPU"),
            11: strings("perf", "record", "--password=hunter2"),
            13: strings("0-3") + strings("0,2", "1", "3") + u32(0, 6) * 4 + u32(*[0xffffffff] * 2),
            14: u32(1, 3) + words(0, 0) + string("0-3"),
            29: u32(1, 1) + words(1_700_000_000 * 10**9, perf_files.BOOT_NS - 5),
            30: u32(2) + string("cpu_core") + string("0,2") + string("cpu_atom") + string("1,3")})
        figures = self.report(file.plain())
        self.assertEqual(figures["source"]["start_unix_ns"], 1_700_000_000 * 10**9 + 5)
        whole_ns = figures["source"]["duration_ns"]
        self.assertEqual(each_cpu(figures, "unknown_ns"), [0, 0, whole_ns, whole_ns, 0])
        self.assertEqual(each_cpu(figures, "offline_ns"), [0, 0, 0, 0, whole_ns])
        self.assertIn("no idle event of 2 CPUs", " ".join(figures["warnings"]))
        facts = exported("perf.data")
        self.assertEqual([(fact["core"], fact["node"], fact["package"])
                          for fact in facts if fact["kind"] == "cpu" and fact["cpu"] < 4],
                         [(0, 3, 6), (1, 3, 6), (0, 3, 6), (3, 3, 6)])
        ranks = [fact["rank"] for fact in facts if fact["kind"] == "cpu_class"]
        self.assertTrue(ranks[0] == ranks[2] > ranks[1] == ranks[3])
        self.assertLessEqual({"faraway", "Imagined CPU"}, {fact.get("text") for fact in facts})
        self.assertNotIn("hunter2", str(facts))

    def test_routines_are_named_only_from_their_own_build(self):
        file, module = PerfFile(IDLE, TIMER), 0xffffffffc0400000
        file.map_kernel()
        file.other(1, 0, 0, u32(0xffffffff, 0) + words(module, 0x4000, 0) + b"/lib/e-net.ko.xz\0")
        for turn, address in enumerate((KERNEL + 0x4540, module + 0x80, module + 0x100)):
            file.sample(IDLE, 0, 1000 * turn, 1, 0)
            file.sample(TIMER, 0, 1000 * turn + 500, 0, address, flags=8)
            file.sample(IDLE, 0, 1000 * turn + 510, 0xffffffff, 0)
        home = {"env": {"HOME": self.folder}}
        self.assertIn("perf archive", str(self.report(file.plain(), **home)))
        run("record", "perf.data", "-o", "copy.wtr", **home)
        for text in (run("export", "copy.wtr").stdout, run("report", "perf.data", **home).stdout):
            self.assertNotRegex(text, "ffffff|a7204540")

        copy = self.folder / ".debug/[kernel.kallsyms]" / perf_files.BUILD_ID.hex() / "kallsyms"
        copy.parent.mkdir(parents=True)
        copy.write_text("ffffffff81000000 T _text\nffffffff81004540 t of_another_boot\n"
                        "ffffffffc0400080 t watchdog\t[e_net]\nffffffffc0400100 t wrong\t[other]\n")
        self.assertEqual([event.get("function") for event in exported("perf.data", **home)
                          if event["kind"] == "idle_exit"], ["of_another_boot", "watchdog", None])


class Recorded(support.Case):
    EVENTS = "-e", "power:cpu_idle,sched:sched_switch,sched:sched_waking,timer:hrtimer_expire_entry"
    STORM = program("wakestorm"), "-r", 2000, "-c", CPU, "-s", 0.3

    def setUp(self):
        super().setUp()
        need_tracing()
        if not shutil.which("perf"):
            self.skipTest("perf is not installed")
        self.home = {"HOME": self.folder}  # where perf keeps its copies

    def perf(self, *arguments, **options):
        return run(*arguments, command=PERF, env=self.home, **options).stdout

    def record(self, *arguments):
        self.perf("record", "-o", "perf.data", *arguments)

    def periods_by_perf(self, path):
        """The same as periods_in, on perf's clock, if nothing was lost."""
        text = self.perf("script", "-i", path, "--ns", "-G", "-F", "trace:cpu,time,trace")
        since, periods = {}, []
        for cpu, s, ns, state in re.findall(r"\[(\d+)\] +(\d+)\.(\d+): +state=(\d+)", text):
            time_ns = int(s + ns)
            if state == "4294967295" and since.get(cpu):
                periods.append((int(cpu), since[cpu], time_ns))
            since[cpu] = None if state == "4294967295" else time_ns
        return sorted(periods)

    def assert_periods_are_perf_s(self, path):
        figures = report(path)
        check_sums(self, figures)
        self.assertEqual([figures["source"][key] for key in ("lost", "late", "undecoded")], [0] * 3)
        self.assertNotRegex(str(figures["warnings"]), "cut short|damaged|What follows")
        self.assertEqual(*([(cpu, end - start) for cpu, start, end in periods]
                           for periods in (periods_in(path), self.periods_by_perf(path))))
        return figures

    def test_perf_and_waketop_at_once_give_the_same_periods(self):
        for _ in range(4):  # other work may keep the CPUs from idling
            run("record", "--force", "--collect", "idle", "-o", "ours.wtr", "--", *PERF, "record",
                "-o", "perf.data", "-a", "-z", "-k", "mono", "-m", "4M", *self.EVENTS, "--",
                *self.STORM, env=self.home)
            if len(self.periods_by_perf("perf.data")) >= 50:
                break
        sources = (self.assert_periods_are_perf_s("perf.data")["source"],
                   report("ours.wtr")["source"])
        self.assertEqual(sources[1]["lost"], 0)
        shift_ns = sources[0]["start_unix_ns"] - sources[1]["start_unix_ns"]
        ours, theirs = periods_in("ours.wtr"), periods_in("perf.data")
        inside = range(shift_ns + 50_000 * US, shift_ns + sources[0]["duration_ns"] - 50_000 * US)
        self.assertLessEqual(sum(start in inside and end in inside for _, start, end in ours),
                             len(theirs))
        for cpu in {period[0] for period in theirs}:
            self.assert_run_within([period[1:] for period in theirs if period[0] == cpu],
                                   [period[1:] for period in ours if period[0] == cpu], shift_ns)

    def assert_run_within(self, part, whole, rough_shift_ns):
        """Each tool stamps an event when its turn comes, so the two differ by that moment. One
        period more or less in either would put all that follow it out of step."""
        def misfits_ns(first, count):
            gaps = [(ours[0] - theirs[0], ours[1] - theirs[1])
                    for theirs, ours in zip(part[:count], whole[first:first + count])]
            shift_ns = statistics.median(start for start, _ in gaps)
            return [max(abs(start - shift_ns), abs(end - shift_ns)) for start, end in gaps]

        near = [first for first in range(len(whole) - len(part) + 1)
                if abs(whole[first][0] - part[0][0] - rough_shift_ns) < 50_000 * US]
        first = min(near, key=lambda first: statistics.median(misfits_ns(first, 100)))
        misfits = misfits_ns(first, len(part))
        print(f"[{len(part)} periods, {statistics.median(misfits):.0f} ns apart] ", end="",
              file=sys.stderr)
        for at in range(max(len(part) - 4, 1)):  # a hypervisor may come between the two stamps
            self.assertLess(min(misfits[at:at + 5]), 20 * US, part[at])

    def test_other_ways_to_record(self):
        self.perf("record", "-o", "more.data", "-C", CPU, "-m", "4M", "-g", "-d", "-c", 3,
                  *self.EVENTS, "-e", "power:cpu_idle", "-e", "cpu-clock/period=1000000/", "--",
                  *self.STORM)
        figures = report("more.data")
        self.assertEqual((figures["idle"]["basis"], figures["source"]["undecoded"]),
                         ("transitions", 0))
        self.assertNotIn("do not pair up", str(figures["warnings"]))

        piped = self.perf("record", "-o", "-", "-a", "-m", "4M", *self.EVENTS, "--", "sleep", 0.2,
                          binary=True)
        Path("piped.data").write_bytes(piped)
        self.assertEqual(self.assert_periods_are_perf_s("piped.data")["idle"],
                         report("-", input=piped)["idle"])

        self.perf("record", "-o", "ring.data", "-a", "--overwrite", "-m", 4, *self.EVENTS, "--",
                  *self.STORM)
        self.assert_periods_are_perf_s("ring.data")

    def test_perf_sched_record(self):
        self.perf("sched", "record", "-o", "perf.data", "--", *self.STORM)
        figures = report("perf.data")
        check_sums(self, figures)
        self.assertEqual((figures["idle"]["basis"], figures["source"]["undecoded"]),
                         ("context-switches", 0))

    def test_one_task_proves_no_cpu_idle(self):
        self.record(*self.EVENTS, "--", "sleep", 0.01)
        self.assertIn("cannot prove a CPU idle", run("report", "perf.data", status=1).stderr)

    def test_a_folder_of_threads_is_refused_with_its_reason(self):
        self.record("-a", "--threads", *self.EVENTS, "--", "sleep", 0.01)
        for path in ("perf.data", "perf.data/data"):
            self.assertRegex(run("report", path, status=1).stderr, "without --threads")

    def test_a_killed_perf_leaves_a_file_that_opens(self):
        self.start(*self.STORM[:-1], 60)
        perf = self.start(*PERF, "record", "-a", "-m", 8, *self.EVENTS, env=self.home,
                          stderr=subprocess.DEVNULL)
        wait_until(lambda: run("report", "perf.data", status=None).returncode == 0, "some samples")
        perf.kill()
        perf.wait()
        figures = report("perf.data")
        check_sums(self, figures)
        self.assertTrue(figures["source"]["truncated"])
        self.assertEqual((figures["idle"]["basis"], figures["source"]["undecoded"]),
                         ("transitions", 0))

    def test_the_monitor_opens_it(self):
        self.record("-a", *self.EVENTS, "--", *self.STORM)
        self.terminal(WAKETOP, "perf.data").wait_for("perf.data")


if __name__ == "__main__":
    support.main()
