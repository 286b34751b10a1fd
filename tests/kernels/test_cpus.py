"""Machines of many CPUs, which come and go."""
import guest


class Eight(guest.Case):
    def test_every_cpu_is_traced(self):
        report = self.guest.json("waketop report --format json -d 1s")
        self.assertEqual([cpu["cpu"] for cpu in report["idle"]["cpus"]], list(range(8)))
