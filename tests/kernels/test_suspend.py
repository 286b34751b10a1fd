"""The whole machine sleeps under waketop. The kernel's own clocks say for how long."""
import re

import guest

NS_PER_S = 10**9
MS = 10**6


class Sleeping(guest.Case):
    # Under emulation, up to one sleep in six ends in a reset of the machine, also without waketop.
    attempts = 6

    def slept_ns(self):
        """How far CLOCK_BOOTTIME is ahead of CLOCK_MONOTONIC."""
        timers = self.guest.run("head -n 200 /proc/timer_list").stdout
        return int(re.search(r"\.index: +2\n(?s:.*?)\.offset: +(\d+)", timers)[1])

    def record_sleep(self, state, options):
        """Records with tracepoints in root.wtr, and inside that with counters in nobody.wtr."""
        self.guest.run(f"""rm -f *.wtr started woke; mkfifo -m 666 started woke
            cat >inside <<'END'
            {guest.NOBODY} waketop record -o nobody.wtr -- sh -c 'echo >started; cat woke' &
            cat started; sleep 1
            echo {state} >/sys/power/state
            {guest.await_chunks("root.wtr", 2)}
            for cpu in $(seq 0 {self.machine.cpus - 1}); do
                wakestorm -r 10 -s 1 -c $cpu & storms="$storms $!"
            done
            wait $storms; date +%s >ended; echo >woke; wait
END""")
        before_ns = self.slept_ns()
        errors = self.guest.run(
            f"{guest.COUNTED} waketop record -o root.wtr {options} -- sh inside").stderr
        slept_ns = self.slept_ns() - before_ns
        self.assertGreater(slept_ns, 0, errors)
        return slept_ns

    def check_suspension(self, name, basis, slept_ns):
        """Returns the report of the time after it."""
        ours = self.report(name)
        self.assertEqual(ours["idle"]["basis"], basis)
        [suspension] = ours["suspensions"]
        self.assertAlmostEqual(suspension["length_ns"], slept_ns, delta=MS)
        for cpu in ours["idle"]["cpus"]:
            self.assertGreaterEqual(cpu["offline_ns"], suspension["length_ns"])
        self.assertEqual(ours["idle"]["cpus"][0]["offline_ns"], suspension["length_ns"])

        earliest_s, latest_s = map(int, self.guest.run("cat ended; date +%s").stdout.split())
        end_s = (ours["source"]["start_unix_ns"] + ours["source"]["duration_ns"]) // NS_PER_S
        self.assertTrue(earliest_s <= end_s <= latest_s, (earliest_s, end_s, latest_s))
        return self.report(f"{name} --from {(suspension['at_ns'] + slept_ns) // MS + 1}ms")

    def check_sleep(self, state, options):
        slept_ns = self.record_sleep(state, options)
        counted = self.check_suspension("nobody.wtr", "counters", slept_ns)
        after = self.check_suspension("root.wtr", "transitions", slept_ns)
        for cpu in counted["idle"]["cpus"] + after["idle"]["cpus"]:
            self.assertEqual(cpu["offline_ns"], 0)
        self.assertNotIn(0, [cpu["periods"] for cpu in after["idle"]["cpus"]])
        return after


class Suspend(Sleeping):
    def test_to_ram(self):
        # As on a laptop whose driver counts, but only in a suspension to idle.
        self.guest.run("""set -e; mkdir stats; cd stats
            echo 0 >last_hw_sleep; echo 0 >total_hw_sleep; echo 523986009990 >max_hw_sleep
            mount --bind . /sys/power/suspend_stats""")
        self.undo("umount /sys/power/suspend_stats; rm -r stats")
        after = self.check_sleep("mem", "--collect wakers,memory,power")
        whole = self.report("root.wtr")
        self.assertIsNone(whole["suspensions"][0]["hardware_sleep_ns"])
        self.check_counted(after, range(8))
        self.check_counted(whole, range(8))
        self.assertIn("wakestorm", {row["process"] for row in after["wakers"]})


class Hibernation(Sleeping):
    kernels = ("6.12",)
    machine = guest.Machine(cpus=2, memory_mib=384)  # since all of its memory is copied

    @classmethod
    def files(cls, kernel):
        return [kernel.file("brd.ko")]

    def test_to_disk_and_back(self):
        """The kernel reads its image back at once, without turning the power off."""
        self.guest.run("""set -e; insmod /opt/brd.ko rd_nr=1 rd_size=150000
            mkswap /dev/ram0; swapon /dev/ram0; echo 1:0 >/sys/power/resume
            echo test_resume >/sys/power/disk""")
        self.undo("echo platform >/sys/power/disk; swapoff /dev/ram0; rmmod brd")
        self.check_sleep("disk", "--collect idle")
