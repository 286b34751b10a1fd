"""Machines of many CPUs, which come and go, and how they idle."""
import guest

CPU = "/sys/devices/system/cpu/cpu"


def wake_each(cpus):
    return f"for cpu in {' '.join(map(str, cpus))}; do wakestorm -r 50 -s 1 -c $cpu & done; wait"


class Eight(guest.Case):
    def test_the_topology_and_a_sleep_from_before_the_start(self):
        ours = self.report("--collect idle -d 500ms", before="taskset -c 0")
        cpus = ours["idle"]["cpus"]
        self.assertEqual(ours["idle"]["basis"], "transitions")
        self.assertEqual([(cpu["cpu"], cpu["core"], cpu["socket"]) for cpu in cpus],
                         [(cpu, cpu // 2 * 2, cpu // 4) for cpu in range(8)])
        self.assertTrue(any(cpu["idle_ns"] > cpu["period_ns"] for cpu in cpus))
        for cpu in cpus:
            self.assertEqual([(state["name"], state["idle_ns"]) for state in cpu["states"]],
                             [("halt", cpu["idle_ns"])])

    def test_hotplug(self):
        """CPU 5 comes online, 6 goes and returns between two refreshes, and 7 goes for good."""
        self.change(f"{CPU}5/online", 0)
        self.undo(f"echo 1 >{CPU}6/online; echo 1 >{CPU}7/online")
        self.guest.run(f"""rm -f cpus.wtr
            {guest.COUNTED} waketop record -o cpus.wtr --collect idle,power -- sh -c '
            echo 0 >{CPU}7/online; echo 1 >{CPU}5/online
            echo 0 >{CPU}6/online; echo 1 >{CPU}6/online
            {guest.await_chunks("cpus.wtr", 3)}; sleep 1; date +%s >settled
            {wake_each([5, 6])}'""")
        whole = self.report("cpus.wtr")
        self.assertEqual((whole["source"]["undecoded"], len(whole["idle"]["cpus"])), (0, 8))
        self.assertEqual([cpu["cpu"] for cpu in whole["idle"]["cpus"]
                          if cpu["offline_ns"] and cpu["cpu"] != 6], [5, 7])
        settled_ms = int(self.guest.run("cat settled").stdout) * 1000
        start_ms = whole["source"]["start_unix_ns"] // 10**6
        late = self.report(f"cpus.wtr --from {settled_ms - start_ms}ms")
        *_, arrived, returned, gone = late["idle"]["cpus"]
        self.assertEqual(gone["offline_ns"], late["source"]["duration_ns"])
        self.assertGreater(min(arrived["periods"], returned["periods"]), 0)
        self.check_counted(late, range(7))


class Counted(guest.Case):
    kernels = ("6.12",)

    def test_counters_are_read_without_waking_a_cpu(self):
        """The kernel's own timers may wake every CPU in the first two seconds."""
        self.guest.run(f"""rm -f asleep.wtr
            {guest.COUNTED} taskset -c 0 waketop record -o asleep.wtr --collect power -- sh -c '
                sleep 3; grep CAL: /proc/interrupts >calls
                sleep 2; grep CAL: /proc/interrupts >>calls'""")
        before, after = (line.split()[2:9] for line in
                         self.guest.run("cat calls").stdout.splitlines())
        self.assertTrue(any(one == other for one, other in zip(before, after)), (before, after))
        whole = self.report("asleep.wtr")
        self.check_counted(whole, range(8))
        seconds = [self.report(f"asleep.wtr --from {start}s --to {start + 1}s")
                   for start in range(2, whole["source"]["duration_ns"] // 10**9)]
        self.assertIn(0, [cpu["utility_percent"]
                          for second in seconds for cpu in second["perf"]["cpus"]])


class SixtyFour(guest.Case):
    kernels = ("6.1", "6.12")
    machine = guest.Machine(cpus=64)

    def check_every_cpu_is_heard(self, before):
        ours = self.report("""-- sh -c 'grep -c perf_event /proc/$PPID/maps >rings
                              wakestorm -r 10 -s 1 -c 63'""", before)
        self.assertEqual((ours["idle"]["basis"], ours["source"]["undecoded"]), ("transitions", 0))
        self.assertEqual([cpu["cpu"] for cpu in ours["idle"]["cpus"]], list(range(64)))
        self.assertEqual(int(self.guest.run("cat rings").stdout), 64)
        self.assertGreater(ours["idle"]["cpus"][63]["periods"], 0)
        self.assertIn("wakestorm", {row["process"] for row in ours["wakers"]})
        return " ".join(ours["incomplete"].values())

    def test_a_soft_limit_on_descriptors_costs_nothing(self):
        lacks = self.check_every_cpu_is_heard("/opt/prlimit --nofile=1024:4096")
        self.assertNotIn("descriptors", lacks)

    def test_a_container_s_limits_narrow_the_causes(self):
        lacks = self.check_every_cpu_is_heard(
            "/opt/prlimit --nofile=1024 --memlock=65536 /opt/setpriv --bounding-set -ipc_lock")
        self.assertRegex(lacks, "limit of 1024 descriptors .* IPIs")


class Polling(guest.Case):
    kernels = ("6.1", "6.12")
    machine = guest.Machine(cpus=2, boot="idle=poll")

    def test_spinning_is_not_called_halt(self):
        for before, basis in ("", "transitions"), (guest.NOBODY, "counters"):
            idle = self.report("--collect idle -d 500ms", before)["idle"]
            self.assertEqual(idle["basis"], basis)
            self.assertEqual([state["name"] for cpu in idle["cpus"] for state in cpu["states"]],
                             ["poll", "poll"])
            self.assertGreater(sum(cpu["states"][0]["idle_ns"] for cpu in idle["cpus"]), 0)
