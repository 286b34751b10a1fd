"""Watts in a real terminal, on a machine with made-up counters and a made-up battery."""
import os

import support
from powered_machine import PoweredMachine


class PowerScreens(support.Case):
    def test_the_header_the_overview_and_the_power_screen_have_the_watts(self):
        support.need_tracing()
        machine = PoweredMachine(os.path.abspath("machine"))
        machine.add_energy_pmu({"pkg": 42, "cores": 15})
        machine.add_supply("BAT0", type="Battery", present=1, status="Discharging",
                           power_now=79_000_000, energy_now=40_000_000, energy_full=50_000_000)
        screen = self.terminal(*machine.command(), size=(120, 40))
        screen.wait_for(r"LIVE \S+  4[12]\.\d W")
        screen.wait_for(r"package-0 +[▁-▇ ]*[▁-▇] +4[12]\.\d W")
        screen.wait_for(r"battery +[▁-▇ ]*[▁-▇] +79\.0 W, 30 min left")
        screen.press("8")
        screen.wait_for("These overlap")
        screen.wait_for(r"core\S* +[▁-▇ ]*[▁-▇] +1[45]\.\d W +[\d.]+ k?J")
        screen.quit()


if __name__ == "__main__":
    support.main()
