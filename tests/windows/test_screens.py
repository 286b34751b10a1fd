"""The monitor on PDCurses, in tmux."""
import wine
import support
from captures import wait_for_chunks
from test_live import STEADY, column

FIRST_FIGURES = r"^ +1 .* 90\.0 +100 "  # CPU 1's share in C6, and its wake-ups a second
FLOOD = "cpus 4\nlength 9s\ncpu all every 50us until 7s sleep 40us 0"


class Screens(support.Case):
    def start_monitor(self, *arguments, **settings):
        machine = wine.Machine(self, STEADY, **settings)
        terminal = machine.monitor(*arguments)
        terminal.wait_for(r"LIVE .* ETW")
        return machine, terminal

    def wait_for_whole(self, name):
        wait_for_chunks(name, 1)
        support.wait_until(lambda: not support.report(name)["source"]["truncated"], "its end")
        return support.report(name)

    def test_keys_draw_what_they_draw_on_linux(self):
        trace = wine.synthesize(wine.scenario("laptop")).name
        linux, ours = self.terminal(support.WAKETOP, trace), wine.console(self, *wine.PLAIN, trace)
        for terminal in (linux, ours):
            terminal.wait_for(r"^ +7 ")
        for keys in (["2"], ["Down", "Down"], ["Left", "+", "n"], ["?"], ["PageDown"], ["Escape"],
                     ["Tab"], ["BTab"]):
            before = linux.text()
            linux.press(*keys)
            ours.press(*keys)
            ours.wait(lambda text: before != text == linux.text(), f"the same screen after {keys}")
        self.assertIn("\033[3", ours.text(colours=True))
        ours.quit()

    def test_live_figures_freezing_and_quitting(self):
        _, terminal = self.start_monitor()
        terminal.wait_for(FIRST_FIGURES)
        terminal.press("Space")
        terminal.wait_for("FROZEN")
        terminal.quit()

    def test_mouse_and_resize(self):
        _, terminal = self.start_monitor()
        terminal.order("click {} {}".format(*terminal.find("2 Idle")))
        terminal.wait_for(r"\[2 Idle\]")
        terminal.order("shrink 80 24")
        terminal.wait(lambda text: "q quit" in text.split("\n")[23], "the keys on the last row")
        terminal.quit()

    def test_loss_is_drawn(self):
        _, terminal = self.start_monitor(lose="1000,3000")
        terminal.press("2")
        terminal.wait_for(r"ETW +lag \S+ s +lost 1,?60\d")
        terminal.wait_for(r"^ +3 +·\S*\?{3,}\S*·")
        terminal.quit()

    def test_a_session_stopped_from_outside_leaves_the_history_on_screen(self):
        machine, terminal = self.start_monitor()
        terminal.wait_for(FIRST_FIGURES)
        machine.stop_session("waketop-1")
        terminal.wait_for("Collection ended early")
        terminal.wait_for(r"^ +1 .* 9 ms")
        terminal.quit()

    def test_wrong_layouts_and_figures_bring_a_warning(self):
        misfit = wine.Machine(self, STEADY + "cpu 0 at 1ms kernel 0x1239 v9 u8:0").monitor()
        disagreement = wine.Machine(self, STEADY, idle_percent=40).monitor()
        for terminal, warning in ((misfit, "did not fit"), (disagreement, "own counters")):
            terminal.wait_for(warning)
            terminal.quit()

    def test_without_rights_it_says_how_to_get_more(self):
        terminal = wine.Machine(self, STEADY, fail="StartTrace=5").monitor()
        terminal.wait_for("ETW needs administrator rights")
        terminal.quit()

    def test_a_stalled_console_costs_nothing(self):
        machine = wine.Machine(self, FLOOD)
        terminal = machine.monitor("-d", "8s", "-o", "run.wtr")
        terminal.wait_for("LIVE")
        terminal.order("stall 1")
        machine.wait_for("the screen is stalled")
        ours = self.wait_for_whole("run.wtr")
        self.assertEqual((ours["source"]["lost"], column(ours, "periods")), (0, [140000] * 4))
        terminal.order("stall 0")
        self.assertEqual(terminal.wait_for_exit(), 0)

    def test_a_stalled_console_holds_up_neither_a_trigger_nor_ctrl_c(self):
        machine = wine.Machine(self, STEADY)
        terminal = machine.monitor("record", "--trigger", "signal", "--after", "1s",
                                   "-o", "run.wtr")
        terminal.wait_for("watching")
        terminal.order("stall 1")
        machine.wait_for("the screen is stalled")
        terminal.order("ctrl-break")
        self.assertEqual(len(self.wait_for_whole("run.wtr")["marks_ns"]), 1)
        terminal.order("ctrl-c")
        self.assertEqual(terminal.wait_for_exit(), 0)

    def test_ctrl_c(self):
        _, terminal = self.start_monitor()
        terminal.press("C-c")
        self.assertEqual(terminal.wait_for_exit(), 0)

    def test_ctrl_break_as_a_trigger_leaves_the_screen_up(self):
        machine, terminal = self.start_monitor("--trigger", "signal")
        terminal.order("ctrl-break")
        terminal.wait_for("Marked signal")
        machine.wait_for(r"(?s)showing the shell's screen.*showing the own screen")
        terminal.wait_for(FIRST_FIGURES)
        terminal.quit()

    def test_a_crash_or_an_abort_stops_the_session(self):
        for order in ("crash", "abort"):
            machine, terminal = self.start_monitor("--exit-latency", "1")
            terminal.order(order)
            self.assertNotEqual(terminal.wait_for_exit(), 0)
            self.assertEqual(machine.sessions(), [], order)

    def test_any_ending_stops_the_session_and_the_recording_of_a_stalled_screen(self):
        killed = wine.KILLED_STATUS
        for order, statuses in (("ctrl-c", [0]), ("close", [0, killed]), ("logoff", [killed])):
            machine, terminal = self.start_monitor("--exit-latency", "1", "-o", order)
            machine.wait_for("^window created")
            terminal.order("stall 1")
            machine.wait_for("the screen is stalled")
            terminal.order(order)
            self.assertIn(terminal.wait_for_exit(), statuses, order)
            self.assertEqual(machine.sessions(), [], order)
            self.assertFalse(support.report(order)["source"]["truncated"], order)

    def test_a_recording_on_standard_input_leaves_the_keys_to_the_console(self):
        support.run("record", wine.synthesize(wine.scenario("laptop")), "-o", "in.wtr")
        (self.folder / "waketop.exe").symlink_to(wine.EXE)
        terminal = wine.console(self, "wine", "cmd", "/c", "waketop - <in.wtr")
        terminal.wait_for(r"^ +7 ")
        terminal.quit()


class Fonts(support.Case):
    """The stand-in draws a box for what a console window's font lacks, or has too wide."""

    def open_idle_screen(self, scenario="laptop", **settings):
        machine = wine.Machine(self, wine.scenario(scenario), **settings)
        terminal = machine.monitor(machine.trace.name, size=(160, 50))
        terminal.wait_for(r"^ +7 ")
        terminal.press("2")
        terminal.wait_for(r"\[2 Idle\][\s\S]*q quit")
        return terminal

    def test_no_screen_has_a_box_in_consolas(self):
        terminal = self.open_idle_screen("hybrid", font="Consolas")
        for keys, awaited in ((["v", "Left", "Left"], "v done"), (["Escape"], "q quit"),
                              (["1"], r"\[1 "), (["3"], r"\[3 "), (["4"], r"\[4 "),
                              (["5"], r"\[5 "), (["?"], "Esc back"), (["Escape"], "v select")):
            terminal.press(*keys)
            terminal.wait_for(awaited)
            self.assertNotIn("□", terminal.text())
        terminal.quit()

    def test_each_font_gets_the_finest_charts_that_it_can_draw(self):
        for font, expected in ((None, "█▃←"), ("Cascadia Mono", "█▃←"), ("Consolas", "█▄▌←"),
                               ("Terminal", "█▄▌<"), ("Lucida Sans Typewriter", "█▄▌"),
                               ("MS Gothic", "#<")):
            terminal = self.open_idle_screen(font=font)
            terminal.wait(lambda text: set(expected) <= set(text), f"{expected} in {font}")
            self.assertNotIn("□", terminal.text(), font)
            terminal.quit()

    def test_a_new_font_is_followed(self):
        terminal = self.open_idle_screen(font="Cascadia Mono")
        terminal.wait_for("▃")
        terminal.order("font 0")
        terminal.order("shrink 150 45")
        terminal.wait(lambda text: "q quit" in text.split("\n")[44], "the keys on the last row")
        self.assertNotRegex("".join(terminal.text().split("\n")[:45]), "[□▃]")
        terminal.quit()


if __name__ == "__main__":
    support.main()
