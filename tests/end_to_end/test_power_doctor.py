"""`waketop doctor` holds a machine's energy counters against each other."""
import support
from powered_machine import PoweredMachine


class Doctor(support.Case):
    def doctor(self, watts, status):
        support.need_tracing()
        machine = PoweredMachine(str(self.folder / "machine"))
        machine.add_energy_pmu(watts)
        return support.run("doctor", "-d", "500ms", status=status,
                           command=machine.command()).stdout

    def test_cores_within_their_package_agree(self):
        text = self.doctor({"pkg": 20, "cores": 5}, status=0)
        self.assertRegex(text, r"package \d+: its parts draw .* W, the whole .* W: they agree")
        self.assertRegex(text, r"some power figures are missing: .*residency")

    def test_cores_that_outdraw_their_package_are_a_failure(self):
        text = self.doctor({"pkg": 5, "cores": 20}, status=1)
        self.assertRegex(text, r"its parts draw .* W, the whole .* W: they DISAGREE")


if __name__ == "__main__":
    support.main()
