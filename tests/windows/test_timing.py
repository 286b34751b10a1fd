"""Live ETW when it is late, when waketop or the machine is paused, and when it stops delivering."""
import wine
import support
from test_live import MS, STEADY, Live, column, figures

WINDOWS_7 = "etl/win7-8cpu-cswitch-dpc-isr-stacks.etl"
NIGHT = """
cpus 3
length 3610s
state C1 1 1us 2us 1000
cpu 0-1 every 100ms until 3610s sleep 90ms 0
cpu 2 every 7s until 3610s sleep 6.9s 0
"""


def start_whole(machine, *options, **settings):
    """A report of all of the machine's trace, and that of its file."""
    expected = support.report(machine.trace)
    run = machine.start_report("-d", f"{expected['source']['duration_ns']}ns",
                               "--collect", "idle,perf,wakers", *options, **settings)
    return run, expected


class Case(support.Case):
    def assert_whole(self, live, expected):
        self.assertEqual(live["warnings"], [])
        self.assertEqual((live["source"]["late"], live["source"]["lost"]), (0, 0))
        self.assertEqual(figures(live), figures(expected))

    def assert_whole_outside(self, recording, trace, from_ms, to_ms):
        for window in (("--to", f"{from_ms}ms"), ("--from", f"{to_ms}ms")):
            self.assertEqual(figures(support.report(recording, *window)),
                             figures(support.report(trace, *window)), window)


class Lateness(Case):
    def test_the_real_trace_with_other_delays(self):
        trace = support.sample(WINDOWS_7)
        runs = [start_whole(wine.Machine(self, trace, **settings))
                for settings in ({"seed": 2}, {"hold_back": "0,0", "late_ms": 3000})]
        for run, expected in runs:
            self.assert_whole(run.report(), expected)

    def test_a_cpu_that_seldom_logs_loses_nothing_and_is_not_doubted(self):
        trace = STEADY.replace("60s", "20s").replace("cpu all", "cpu 0-1") + \
            "cpu 2 every 3s until 20s sleep 1.5s 1\ncpu 3 every 10s until 20s sleep 9s 1\n"
        runs = [start_whole(wine.Machine(self, trace, seed=seed)) for seed in (1, 2, 3)]
        for run, expected in runs:
            self.assert_whole(run.report(), expected)

    def test_events_that_come_later_than_any_should_are_counted_and_fail_the_doctor(self):
        trace = STEADY.replace("cpu all", "cpu 1-3") + "cpu 0 every 10ms until 60s sleep 9ms 1"
        machine = wine.Machine(self, trace, hold_back="0,0", late_ms=8000)
        doctor, run = machine.start("doctor"), machine.start_report("-d", "20s")
        self.assertRegex(doctor.finish(status=1).stdout, r"0 lost, [1-9]\d* late")
        live = run.report()
        self.assertIn("came too late", "".join(live["warnings"]))
        self.assertEqual(column(live, "periods")[1:], [2000] * 3)
        self.assertGreater(column(live, "periods")[0], 1400)  # it has learnt to wait for them

    def test_a_machine_too_busy_to_log_anything_is_not_taken_for_dead(self):
        machine = wine.Machine(self, "cpus 2\nlength 60s\ncpu all at 1ms sleep 1ms 0")
        screen = machine.monitor("--collect", "idle")
        machine.wait_for_second(16)
        screen.wait_for(r"^ +1 +█{3,}")
        self.assertNotIn("delivered nothing", screen.text())
        screen.quit()

    def test_the_last_buffers_may_take_seconds(self):
        live = wine.Machine(self, STEADY, drain_ms=4000).report("-d", "1s")
        self.assertEqual((live["warnings"], column(live, "periods")), ([], [100] * 4))


class Pauses(Case):
    """For longer than it takes to report a dead session."""

    def test_of_waketop_or_its_consumer_lose_nothing(self):
        trace = support.sample(WINDOWS_7)
        runs = [start_whole(wine.Machine(self, trace, **settings))
                for settings in ({"pause": "1500,13000", "replay": 4}, {"stall": "1500,14000"})]
        for run, expected in runs:
            self.assert_whole(run.report(), expected)

    def test_with_a_full_backlog_lose_only_what_windows_dropped(self):
        trace = support.sample(WINDOWS_7)
        duration = f"{support.report(trace)['source']['duration_ns']}ns"
        machine = wine.Machine(self, trace, pause="1500,13000", backlog=60)
        machine.start("record", "-d", duration, "-o", "out.wtr").finish()
        live = support.report("out.wtr")
        self.assertEqual(live["source"]["late"], 0)
        [warning] = live["warnings"]
        self.assertIn("lost while tracing", warning)
        lost = support.report("out.wtr", "--from", "9s", "--to", "11s")
        self.assertEqual(column(lost, "unknown_ns"), [2000 * MS] * 8)
        self.assert_whole_outside("out.wtr", trace, 3000, 14500)

    def test_an_hour_of_standby_is_read_whole(self):
        run, expected = start_whole(wine.Machine(self, NIGHT, pause="2000,3600000", backlog=10000))
        self.assert_whole(run.report(), expected)

    def test_what_an_hour_s_backlog_had_no_room_for_is_unknown(self):
        machine = wine.Machine(self, NIGHT, pause="2000,3600000", backlog=2000)
        machine.start("record", "-d", "3610s", "-o", "out.wtr").finish()
        lost = support.report("out.wtr", "--from", "1200s", "--to", "3590s")
        self.assertEqual(column(lost, "unknown_ns"), [2390000 * MS] * 3)
        self.assertEqual(support.report("out.wtr")["idle"]["cpus"][0]["longest_ns"], 90 * MS)
        before = "--to", "1000s"
        self.assertEqual(figures(support.report("out.wtr", *before)),
                         figures(support.report(machine.trace, *before)))

    def test_a_backlog_that_outgrows_the_inbox_waits_for_room(self):
        trace = "cpus 2\nlength 30s\ncpu all every 50us until 20s sleep 40us 0"
        live = wine.Machine(self, trace, pause="500,28000").report("-d", "30s")
        self.assertEqual((live["warnings"], column(live, "periods")), ([], [400000] * 2))


class DeadSession(Case):
    def test_is_reported_and_what_it_kept_back_still_counts(self):
        machine = wine.Machine(self, STEADY, stall="6000,20000")
        screen = machine.monitor()
        screen.wait_for(r"ETW has delivered nothing for \d+ s")
        screen.wait_for(r"lag 1\d(\.\d)? s")
        screen.wait_for_no("delivered nothing")
        screen.wait_for(r"lag \d(\.\d)? s +lost 0")
        self.assertNotIn("unknown", screen.text())
        screen.quit()

    def test_leaves_the_end_unknown(self):
        machine = wine.Machine(self, STEADY, stall="6000,99000", drain_ms=600000)
        live = machine.report("-d", "18s")
        self.assertIn("last events", live["warnings"][0])
        for cpu in live["idle"]["cpus"]:
            self.assertEqual(cpu["idle_ns"], cpu["periods"] * 9 * MS)
            self.assertGreater(cpu["unknown_ns"], 12000 * MS)


class Cases(Case):
    assert_same_as_file = Live.assert_same_as_file

    def answers(self, name):
        """The case's report from its file, live, and from a live recording."""
        machine = wine.Machine(self, wine.scenario(name))
        expected = support.report(machine.trace, command=wine.PLAIN)
        recording = machine.start("record", "-d", f"{expected['source']['duration_ns']}ns",
                                  "-o", "out.wtr")
        live = self.assert_same_as_file(machine)
        recording.finish()
        return expected, live, support.report("out.wtr")

    def test_sleep(self):
        for report in self.answers("sleep"):
            self.assertEqual(report["suspensions"],
                             [{"at_ns": 10001 * MS, "length_ns": 1199998 * MS,
                               "hardware_sleep_ns": None}])
            self.assertEqual(report["warnings"], [])
            self.assertEqual(column(report, "idle_ns"), [18000 * MS] * 2)
            self.assertEqual(column(report, "busy_ns"), [2002 * MS] * 2)

    def test_framework_drivers(self):
        for report in self.answers("framework_drivers"):
            self.assertEqual({row["module"]: row["count"] for row in report["interrupts"]
                              if not row["on_thread"]},
                             {"USBXHCI.SYS": 100, "iaLPSS2_I2C.sys": 100})
            self.assertEqual(report["warnings"], [])

    def test_coordinated_windows_10(self):
        for report in self.answers("coordinated_windows_10"):
            self.assertEqual(report["source"]["undecoded"], 0)

    def test_sleep_without_rights(self):
        machine = wine.Machine(self, wine.scenario("sleep"), fail="StartTrace=5")
        live = machine.report("-d", "1215s")
        [suspension] = live["suspensions"]
        self.assertAlmostEqual(suspension["length_ns"], 1199998 * MS, delta=MS)
        self.assertAlmostEqual(suspension["at_ns"], 10001 * MS, delta=2000 * MS)
        for cpu in live["idle"]["cpus"]:
            awake_ns = cpu["idle_ns"] + cpu["busy_ns"]
            self.assertAlmostEqual(cpu["idle_ns"] / awake_ns, 0.9, delta=0.02)


class Screens(Case):
    def test_the_real_trace(self):
        trace = support.sample(WINDOWS_7)
        screen = wine.Machine(self, trace).monitor()
        screen.wait_for(r"LIVE .* ETW +lag \d(\.\d)? s +lost 0")
        screen.wait_for(r"from context switches(.*\n)+ +7 +[·░█]{8,}")
        screen.press("3", "i")
        screen.wait_for(r"profiler +isr")
        self.assertNotRegex(screen.text(), r"\?\?|too late")
        screen.quit()

    def test_sleep(self):
        screen = wine.Machine(self, wine.scenario("sleep")).monitor()
        screen.wait_for(r"^ +1 +z{10,}[·░]")
        screen.wait_for("z suspended")
        screen.quit()


del Live  # or its tests would run here too

if __name__ == "__main__":
    support.main()
