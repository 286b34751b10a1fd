"""What waketop does to other processes is undone, even when it was killed or Windows refused."""
import re
import subprocess
import uuid
from pathlib import Path

import wine
import support
import test_heaps
import test_trace
from captures import wait_for_chunks


def is_running(word):
    """Whether a windows_sleeper has the word among its arguments."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes().decode(errors="replace").split("\0")
        except OSError:
            continue
        if "windows_sleeper" in words[0] and word in words:
            return True
    return False


class Commands(support.Case):
    def test_a_command_ends_with_a_killed_waketop_however_it_was_started(self):
        for collect in ("idle", "heap"):  # the second starts it suspended
            word = uuid.uuid4().hex
            waketop = self.start(*wine.PLAIN, "record", "-o", f"{word}.wtr", "--collect", collect,
                                 "--", wine.SLEEPER, 200000, word, stderr=subprocess.DEVNULL)
            support.wait_until(lambda: is_running(word), "the command to start")
            # libuv ties the command to waketop only just after starting it.
            wait_for_chunks(f"{word}.wtr", 1)
            waketop.kill()
            support.wait_until(lambda: not is_running(word), f"the end of the {collect} command")


class StackTracking(test_heaps.HeapCase):
    def setUp(self):
        super().setUp()
        self.pid = self.start_sleeper()
        self.machine = wine.Machine(self, test_heaps.OPENING, service=self.pid)
        self.setting = self.machine.folder / f"tracking-{self.pid}"

    def start_tracking(self):
        screen = self.watch(self.machine, self.pid)
        screen.press("H", "y")
        self.machine.wait_for(r"tracking on\n(?![\s\S]*tracking off)")
        return screen

    def end(self, screen, order):
        screen.order(order)
        screen.wait_for_exit()

    def test_the_next_start_turns_off_an_orphan_s_and_no_other(self):
        screen = self.start_tracking()
        self.machine.report("-d", "100ms")
        self.end(screen, "kill")
        self.assertTrue(self.setting.exists())
        self.machine.report("-d", "100ms", fail="RtlSetHeapInformation=0xc0000017")
        self.assertTrue(self.setting.exists())
        self.machine.report("-d", "100ms", "--collect", "memory")
        self.assertFalse(self.setting.exists())

        self.end(self.start_tracking(), "close")
        self.setting.touch()  # by another tool
        self.machine.report("-d", "100ms")
        self.assertTrue(self.setting.exists())

    def test_a_waketop_that_already_runs_takes_an_orphan_s_over(self):
        heir = self.watch(self.machine, self.pid)
        self.end(self.start_tracking(), "kill")
        heir.press("H", "y")
        self.machine.wait_for(r"(tracking on[\s\S]*){2}")
        heir.quit()
        self.assertFalse(self.setting.exists())
        self.machine.report("-d", "100ms")

    def test_a_process_that_does_not_answer_is_left_to_the_next_start(self):
        screen = self.start_tracking()
        screen.order("freeze")
        self.end(screen, "ctrl-c")
        self.assertTrue(self.setting.exists())
        self.machine.report("-d", "100ms")
        self.assertFalse(self.setting.exists())


class ProcessorTrace(test_trace.DriverCase):
    def is_traced(self, machine):
        return (machine.folder / f"ipt-{self.pid}").exists()

    def test_a_refused_stop_is_tried_again_until_it_works(self):
        machine = self.machine()
        machine.start("trace", "--tid", self.tid, "-d", "100ms", fail="IptStop=1450").finish()
        machine.report("-d", "100ms", fail="IptStop=5")
        self.assertTrue(self.is_traced(machine))
        machine.report("-d", "100ms", "--collect", "memory")
        self.assertFalse(self.is_traced(machine))

    def test_a_crash_leaves_no_claim_on_another_tool_s_tracing(self):
        machine = self.machine()
        run = self.start_armed(machine)
        run.order("crash")
        run.finish(status=None)
        (machine.folder / f"ipt-{self.pid}").write_text("1")
        machine.report("-d", "100ms")
        self.assertTrue(self.is_traced(machine))
        (machine.folder / f"ipt-{self.pid}").unlink()

    def test_a_waketop_that_already_runs_takes_an_orphan_s_over(self):
        machine = self.machine()
        heir = machine.monitor()
        heir.wait_for("LIVE")
        run = self.start_armed(machine)
        run.order("kill")
        run.finish(status=wine.KILLED_STATUS)
        heir.type(f"t/{self.pid} {self.tid} \r")
        heir.wait_for(rf"> *{self.pid} +{self.tid} ")
        heir.press("t")
        heir.wait_for("Armed")
        heir.quit()
        self.assertEqual(re.findall("ipt (start|stop)", machine.log()), ["start", "stop"] * 2)
        machine.report("-d", "100ms")


if __name__ == "__main__":
    support.main()
