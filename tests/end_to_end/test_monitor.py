"""The monitor's keys and mouse, in a real terminal."""
import os
import re
import time
from pathlib import Path

import support
from captures import (NS_PER_S, STORM_CPUS, STORM_PERIODS_PER_S, each_cpu, events_chunks, fill_disk,
                      storm, wait_for_chunks, without_source)
from support import WAKETOP, report
from terminal import WHEEL_DOWN, WHEEL_UP

UNITS_NS = {"ns": 1, "µs": 10**3, "ms": 10**6, "s": NS_PER_S}
CLOCK = r"LIVE (\d\d:\d\d:\d\d)"


def cell_ns(screen):
    match = re.search(r"cell = ([\d.]+) (\w+)", screen)
    return match and float(match[1]) * UNITS_NS[match[2]]


def position_s(screen):
    """The cursor's second in a file, or -1."""
    match = re.search(r"(\d\d):(\d\d)/\d\d:\d\d", screen)
    return int(match[1]) * 60 + int(match[2]) if match else -1


def saved_name(terminal, verb="Saved"):
    return terminal.wait_for(verb + r" (waketop-\S+\.wtr)")[1]


class Replay(support.Case):
    """Ten minutes, in which every CPU wakes 50 times a second."""

    def setUp(self):
        super().setUp()
        self.screen = self.terminal(WAKETOP, storm(600))
        self.first = self.screen.wait_for(r"(?s)figures: all.*q quit").string

    def tearDown(self):
        self.screen.quit()

    def wait_for_position(self, condition):
        return position_s(self.screen.wait(lambda text: condition(position_s(text)) and text,
                                           "the cursor to move"))

    def test_opens_paused_with_the_report_s_figures(self):
        self.assertRegex(self.first, r"storm\.wtr +8 CPUs +PAUSED 10:00")
        for cpu in report("storm.wtr")["idle"]["cpus"]:
            self.assertRegex(self.first, rf"(?m)^[> ] +{cpu['cpu']} .* "
                             rf"{cpu['busy_ns'] / 6e9:.1f} .* {STORM_PERIODS_PER_S} ")
        self.assertRegex(self.first, r"periods +30000")

    def test_tabs_and_rows(self):
        for keys, wanted in ((["Down", "j", "Down", "Up"], "CPU 2: idle lengths"),
                             (["Enter"], r"\[2 Idle\]"), (["Escape"], r"\[1 Overview\]"),
                             (["Tab"], r"\[2 Idle\]"), (["1"], r"\[1 Overview\]"),
                             (["NPage", "NPage"], "^> all")):
            self.screen.press(*keys)
            self.screen.wait_for(wanted)

    def test_zooms_from_the_whole_history_to_one_period_and_back(self):
        self.screen.press("2", "+")
        self.screen.wait(lambda text: cell_ns(text) < cell_ns(self.first), "a closer view")
        self.screen.press("Home", "n", "z")
        found = self.screen.wait_for(r"(?s)cell = \d+ µs.*│ #\d for ([\d.]+) ms.*from +0\.0")
        self.assertTrue(5 <= float(found[1]) < 20)
        self.assertTrue(40 <= float(found[1]) * 1e6 / cell_ns(found.string) <= 100)
        self.screen.press("1", "0")
        self.screen.wait(lambda text: cell_ns(text) == cell_ns(self.first), "the whole history")

    def test_seeks_and_pans(self):
        self.screen.press("End")
        self.wait_for_position(lambda second: second >= 590)
        self.screen.press("Home", "Right", "Right")
        self.wait_for_position(lambda second: second == 2 * cell_ns(self.first) / NS_PER_S)
        self.screen.press("Home", "+", "+", "+", ">", ">", ">", ">")
        self.screen.wait_for_no("│0 s")
        self.screen.press("S-Left", "S-Left", "<", "<")
        self.screen.wait_for("│0 s")

    def test_plays_pauses_and_changes_speed(self):
        self.screen.press("Home", "Space")
        self.screen.wait_for("PLAYING 1×")
        self.wait_for_position(lambda second: second >= 1)
        self.screen.press("Space", "F")
        self.screen.wait_for("PAUSED 1/2×")
        self.screen.press(*"f" * 11, "Space")
        self.screen.wait_for("PLAYING 1024×")
        self.screen.wait_for("PAUSED 1024× (09:59|10:00)/10:00")

    def test_marks_are_found_again_and_saved(self):
        self.screen.press("Home", "Right", "m", "Right", "Right", "m", "Right", "m", "m", "End")
        self.wait_for_position(lambda second: second >= 590)
        step_ns = cell_ns(self.first)
        for cells in (3, 1):
            self.screen.press("[")
            self.wait_for_position(lambda second: second == cells * step_ns / NS_PER_S)
        self.screen.press("s")
        self.assertEqual(report(saved_name(self.screen))["marks_ns"], [step_ns, 3 * step_ns])

    def test_saves_the_selection(self):
        self.screen.press("Home", "Right", "v", "Right", "Right", "v")
        self.screen.wait_for("selected")
        self.screen.press("s")
        step_ns = int(cell_ns(self.first))
        wanted = report("storm.wtr", "--from", f"{step_ns}ns", "--to", f"{4 * step_ns}ns")
        self.assertEqual(without_source(report(saved_name(self.screen))), without_source(wanted))
        self.screen.press("Escape")
        self.screen.wait_for("figures: all")

    def test_saves_everything_and_never_over_an_earlier_file(self):
        self.screen.press("s")
        first = saved_name(self.screen)
        self.screen.press("s")
        self.screen.wait_for_no(re.escape(first))
        for name in (first, saved_name(self.screen)):
            self.assertEqual(report(name), report("storm.wtr"))

    def test_help_explains_the_keys_and_columns(self):
        self.screen.resize(120, 250)
        self.screen.press("?")
        text = self.screen.wait_for(r"(?s)Freeze and resume.*Esc back").string
        for word in ("Space", "Home End", "Ctrl-Z", "mouse", "busy%", "wake/s", "mean", "all"):
            self.assertRegex(text, rf"(?m)^ .{{0,16}}{re.escape(word)}")
        self.screen.press("Escape")
        self.screen.wait_for("figures: all")

    def test_mouse(self):
        column, row = self.screen.find(r"(?<=^    5 {6})\S")
        step_s = cell_ns(self.first) / NS_PER_S
        self.screen.click(column + 10, row)
        self.screen.wait_for("CPU 5: idle lengths")
        self.wait_for_position(lambda second: second // step_s == 10)
        self.screen.drag(column + 2, column + 4, row)
        self.screen.wait_for(f"the {3 * step_s:g} s selected")
        self.screen.mouse(WHEEL_UP, column + 3, row)
        self.screen.wait(lambda text: cell_ns(text) < cell_ns(self.first), "a closer view")
        self.screen.mouse(WHEEL_DOWN, column + 3, row)
        self.screen.wait(lambda text: cell_ns(text) >= cell_ns(self.first), "a wider view")
        self.screen.click(*self.screen.find("2 Idle"))
        self.screen.wait_for(r"\[2 Idle\]")

    def test_a_flood_of_mouse_reports_is_all_read(self):
        has_sgr = self.screen.ask("mouse_sgr_flag") == "1"
        wheel = f"\033[<{WHEEL_DOWN};1;1M" if has_sgr else f"\033[M{chr(32 + WHEEL_DOWN)}!!"
        for count in (63, 64, 65, 200):
            self.screen.type(wheel * count + "?")
            self.screen.wait_for("Help")
            self.screen.press("Escape")
            self.screen.wait_for_no("Help")

    def test_a_flood_of_keys_is_all_read(self):
        self.screen.type("jk" * 150 + "?")
        self.screen.wait_for("Help")
        self.screen.press("Escape")
        self.screen.wait_for_no("Help")


class Opening(support.Case):
    def test_from_and_to_select_a_part(self):
        screen = self.terminal(WAKETOP, storm(60), "--from", "10s", "--to", "12s")
        screen.wait_for("the 2 s selected")
        screen.wait_for(r"periods +100$")

    def test_a_file_larger_than_the_history_is_all_there(self):
        data = storm(1200).read_bytes()
        self.assertGreater(len(data), 3_000_000)
        Path("unindexed.wtr").write_bytes(data[:-1])
        for name in ("storm.wtr", "unindexed.wtr"):
            screen = self.terminal(WAKETOP, name, "--history", "1MB")
            screen.wait_for(r"periods +60000$")
            screen.press("2", "Home", "n")
            screen.wait_for(r"from +0\.0\d+ s")
            screen.quit()


class Live(support.Case):
    def watch(self, *arguments):
        screen = self.terminal(WAKETOP, "--interval", "200ms", *arguments)
        screen.wait_for(r"figures: last")
        return screen

    def test_freezing_holds_the_screen_while_collection_goes_on(self):
        # Without wakers, whose names may still arrive and replace an address in the finding.
        screen = self.watch("-o", "run.wtr", "--collect", "idle,perf,memory")
        screen.press("Space")
        frozen = screen.wait_for(r"(?s)FROZEN.*Space resume").string
        count = len(events_chunks(Path("run.wtr").read_bytes()))
        wait_for_chunks("run.wtr", count + 6)
        for steady in ("figures: .*\n.*", ".*▲.*"):  # the first takes in the finding below it
            self.assertIn(re.search(steady, frozen)[0], screen.text())
        screen.press("Space")
        resumed = screen.wait_for(CLOCK)[1]
        self.assertNotEqual(resumed, re.search(r"FROZEN (\S+)", frozen)[1])
        screen.quit()

    def test_r_records_and_s_saves_what_came_before(self):
        screen = self.watch()
        screen.wait_for(r"figures: last [1-9]\S* s")
        screen.press("r", "m")
        screen.wait_for(r"REC 00:0[1-9]")
        screen.press("r")
        recorded = report(saved_name(screen, "Recorded"))
        screen.wait_for_no("REC ")
        screen.press("s")
        name = saved_name(screen)
        screen.quit()
        saved = report(name)
        self.assertEqual([len(one["marks_ns"]) for one in (recorded, saved)], [1, 1])
        self.assertFalse(recorded["source"]["truncated"])
        start_ns = recorded["source"]["start_unix_ns"] - saved["source"]["start_unix_ns"]
        self.assertGreaterEqual(start_ns, NS_PER_S)
        end_ns = start_ns + recorded["source"]["duration_ns"]
        same = report(name, "--from", f"{start_ns}ns", "--to", f"{end_ns}ns")
        del recorded["idle"]["named"], same["idle"]["named"]  # of the whole capture
        self.assertEqual(recorded["idle"], same["idle"])

    def test_quitting_ends_a_recording_properly_and_names_it(self):
        screen = self.watch()
        screen.press("r")
        screen.wait_for("REC ")
        screen.quit()
        self.assertFalse(report(saved_name(screen, "Recorded"))["source"]["truncated"])

    def test_a_full_disk_does_not_stop_the_monitor(self):
        screen = self.watch("-o", "run.wtr")
        wait_for_chunks("run.wtr", 2)
        fill_disk(screen.pid, "run.wtr")
        then = screen.wait_for(rf"(?s){CLOCK}.*cannot write run\.wtr")[1]
        screen.wait_for(rf"LIVE (?!{then})")
        screen.press("q")
        self.assertEqual((screen.wait_for_exit(), screen.leftovers()), (1, []))
        screen.wait_for(r"^waketop: cannot write run\.wtr")
        self.assertGreaterEqual(report("run.wtr")["source"]["duration_ns"], 250_000_000)

    def test_a_command_s_output_goes_to_a_log_and_a_report_follows(self):
        screen = self.terminal(WAKETOP, "--", "sh", "-c", "cat; echo out; echo error >&2",
                               size=(120, 200), env={"TMPDIR": self.folder})
        self.assertEqual(screen.wait_for_exit(), 0)
        screen.wait_for(r"\(live\)")
        self.assertEqual(Path(screen.wait_for(r"output is in (\S+)")[1]).read_text(),
                         "out\nerror\n")

    def test_the_finding_takes_over_from_the_opening_message_without_a_key(self):
        screens = [self.terminal(WAKETOP, *arguments, env={"TMPDIR": self.folder})
                   for arguments in (["-o", "run.wtr"], ["--", "sleep", "600"])]
        for screen in screens:
            screen.wait_for(r"Overview.*\n (Idle \S+ of the time|! )")
            screen.quit()


class Stream(support.Case):
    def test_watches_a_recorder_through_a_pipe_with_keys(self):
        screen = self.terminal("sh", "-c", '"$0" record --interval 200ms -o - 2>errors | "$0" -',
                               WAKETOP)
        then = screen.wait_for(CLOCK)[1]
        screen.wait_for(rf"LIVE (?!{then})")
        screen.press("Space", "2")
        screen.wait_for(r"(?s)FROZEN.*\[2 Idle\]")
        screen.press("s")
        self.assertGreater(report(saved_name(screen))["source"]["duration_ns"], 0)
        screen.quit()

    def test_the_screen_waits_for_the_first_chunk_so_that_ssh_can_prompt(self):
        storm(5)
        script = '(printf Password: >&2; read word; cat "$word") | "$0" -'
        screen = self.terminal("sh", "-c", script, WAKETOP)
        screen.wait_for("Password:")
        time.sleep(0.3)  # time to go wrong in; waiting less cannot fail the test
        self.assertEqual(screen.leftovers(), [])
        screen.type("storm.wtr\n")
        screen.wait_for("The capture has ended")
        screen.press("s")
        self.assertEqual(each_cpu(report(saved_name(screen)), "periods"),
                         [5 * STORM_PERIODS_PER_S] * STORM_CPUS)
        screen.quit()

    def test_the_history_forgets_the_oldest_unless_it_is_frozen_on_screen(self):
        data = storm(1200).read_bytes()
        pause = events_chunks(data)[20][0]
        for is_frozen in (False, True):
            with self.subTest(is_frozen=is_frozen):
                os.mkfifo(f"pipe-{is_frozen}")
                screen = self.terminal(WAKETOP, f"pipe-{is_frozen}", "--history", "1MB")
                with open(f"pipe-{is_frozen}", "wb", buffering=0) as pipe:
                    pipe.write(data[:pause])
                    screen.wait_for("LIVE 00:20")
                    if is_frozen:
                        screen.press("Space")
                        screen.wait_for("FROZEN")
                    pipe.write(data[pause:])
                screen.wait_for("The capture has ended")
                screen.press("s")
                path = Path(saved_name(screen))
                periods = each_cpu(report(path, "--to", "20s"), "periods")
                self.assertEqual(periods, [20 * STORM_PERIODS_PER_S] * STORM_CPUS)
                span_ns = report(path)["source"]["duration_ns"]
                self.assertEqual(span_ns == 1200 * NS_PER_S, is_frozen)
                self.assertLess(path.stat().st_size, 1_100_000)


if __name__ == "__main__":
    support.main()
