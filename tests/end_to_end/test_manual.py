"""The manual and the shells' completions, against what the program says and does."""
import os
import re
import shutil
import unittest
from collections import defaultdict
from pathlib import Path

import machines
import support
from support import program, report, run

HELP = run("--help").stdout
OPTIONS = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", HELP, re.MULTILINE))
LETTERS = set(re.findall(r"^ +(-\w), ", HELP, re.MULTILINE))
COMMANDS = set(re.findall(r"^  waketop ([a-z]+) ", HELP.split("Options:")[0], re.MULTILINE))
COMPLETIONS = support.ROOT / "tui" / "completions"
DOCS = support.ROOT / "docs"
# The keys of these objects are data: the names of sections, and of PT packets.
KEYED_BY_DATA = {"unavailable", "incomplete", "packets"}
TOP_LEVEL = "The report"


def need(tool):
    if not shutil.which(tool):
        raise unittest.SkipTest(f"{tool} is not installed")


class ManPage(support.Case):
    def tags(self, section):
        """The words that head the paragraphs of a section."""
        need("groff")
        page = run("-man", "-ww", "-Tascii", "-P-cbou", DOCS / "waketop.1", command=["groff"])
        self.assertEqual(page.stderr, "")
        text = re.search(rf"^{section}\n(.*?)^\S", page.stdout, re.MULTILINE | re.DOTALL)[1]
        return set(re.findall(r"(?:^ {7}|(?<=^ {7}-., ))([\w-]+)", text, re.MULTILINE))

    def test_it_has_every_option_and_no_other(self):
        self.assertGreater(OPTIONS, {"--duration", "--force", "--version"})
        self.assertEqual({tag for tag in self.tags("OPTIONS") if tag[0] == "-"}, OPTIONS | LETTERS)

    def test_it_has_every_command_and_no_other(self):
        self.assertGreaterEqual(COMMANDS, {"report", "record", "doctor"})
        self.assertEqual(self.tags("SUBCOMMANDS"), COMMANDS)


def keys_within(value):
    """Every key at any depth."""
    if isinstance(value, list):
        return set().union(*map(keys_within, value))
    if not isinstance(value, dict):
        return set()
    return set(value) | keys_within([value[key] for key in value.keys() - KEYED_BY_DATA])


def documented_keys():
    """By heading of report.md, the keys in the first column of its tables."""
    parts = re.split(r"^#+ (.*)", (DOCS / "report.md").read_text(), flags=re.MULTILINE)
    return {heading: {key for cell in re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
                      for key in re.findall(r"`(\w+)`", cell)}
            for heading, text in zip(parts[1::2], parts[2::2])}


class ReportKeys(support.Case):
    def generated_reports(self):
        for scenario in (support.ROOT / "tests" / "scenarios").glob("*.txt"):
            run(scenario, "scenario.etl", command=[program("synthesize")])
            yield report("scenario.etl")
        run("bitmap", "kernel.dmp", command=[program("synthesize_dump")])
        yield report("kernel.dmp")
        run(command=[program("synthesize_pt")])
        yield report("trace.etl", "--image", "program.exe")
        run("laptop.wtr", command=[program("synthesize_power")])
        yield report("laptop.wtr")
        yield report("--collect", "heap", "--", program("leaker"), "-s", 1)

    def sampled_reports(self):
        yield from map(report, support.sample("dumps").glob("*.dmp"))
        yield report(support.sample("pt/skylake-echo.perf.data"))
        root = self.folder / "machine"
        machine = machines.Machine(machines.dumps()["adl0"])
        machine.lay_out(root)
        machine.add_devices(root)
        machines.write_files(root, {
            "/sys/devices/system/cpu/cpu0/power/pm_qos_resume_latency_us": 20})
        recording = run(root, command=[program("linux_record_machine")], binary=True).stdout
        Path("machine.wtr").write_bytes(recording)
        yield report("machine.wtr")

    def assert_documented(self, reports):
        """Returns the keys of the reports, by the heading under which each belongs."""
        documented, found = documented_keys(), defaultdict(set)
        for each in reports:
            for section in each.keys() & documented.keys():
                found[section] |= keys_within(each[section])
                each[section] = None
            found[TOP_LEVEL] |= keys_within(each)
        for heading, keys in documented.items():
            self.assertTrue(found[heading], f"no capture has the section {heading}")
            self.assertEqual(found[heading] - keys, set(), f"missing under {heading}")
        return found

    def test_every_key_is_documented_in_its_section(self):
        self.assert_documented(self.generated_reports())

    def test_with_the_samples_every_documented_key_occurs(self):
        """So the manual has no stale key, and these captures leave no part of it unchecked."""
        found = self.assert_documented([*self.sampled_reports(), *self.generated_reports()])
        for heading, keys in documented_keys().items():
            self.assertEqual(keys - found[heading], set(), f"in no report, under {heading}")


class Links(unittest.TestCase):
    def test_each_leads_to_a_file_and_a_heading(self):
        for page in support.ROOT / "README.md", *DOCS.glob("*.md"):
            for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                        self.assertIn(anchor, [re.sub(r"[^\w-]", "", text.lower().replace(" ", "-"))
                                               for text in headings])

    def test_each_path_into_the_source_exists(self):
        text = "".join(page.read_text() for page in DOCS.glob("*.md"))
        paths = set(re.findall(r"`((?:decode|sources|views|tui|tests|docs)/[a-z0-9_./*-]*)`", text))
        self.assertIn("decode/schema.c", paths)
        self.assertEqual([path for path in paths if not any(support.ROOT.glob(path))], [])


class Completion:
    """A subclass gives its shell, and the line that sets that up."""

    def setUp(self):
        super().setUp()
        need(self.shell[0])
        (self.folder / "my capture.wtr").touch()
        self.screen = self.terminal(*self.shell, size=(160, 100), env={
            "PATH": f"{support.BUILD}:{os.environ['PATH']}", "HOME": self.folder,
            "XDG_CONFIG_HOME": None, "XDG_DATA_HOME": None})
        self.screen.type(f"{self.setup}; echo set''up\r")
        self.screen.wait_for("^setup$")

    def type_afresh(self, text):
        self.screen.press("C-u")
        self.screen.type("clear; echo fr''esh\r")
        self.screen.wait(lambda screen: screen.startswith("fresh") and "waketop" not in screen,
                         "an empty screen")
        self.screen.type(text)

    def assert_lists(self, typed, words):
        self.type_afresh(f"waketop {typed}\t")
        self.screen.wait(lambda text: words <= set(re.findall(r"[\w-]+", text)), sorted(words))

    def test_it_lists_every_option_and_command(self):
        self.assert_lists("--", OPTIONS)
        self.assert_lists("", COMMANDS)

    def test_it_lists_choices(self):
        self.assert_lists("report --format ", {"text", "json", "csv"})
        self.assert_lists("--collect ", {"idle", "perf", "wakers", "memory", "heap", "trace"})

    def test_it_finishes_words(self):
        for typed, finished in (("doc", "doctor"), ("report --dur", "report --duration"),
                                ("report --format js", "report --format json"),
                                ("report --format=js", "report --format=json"),
                                ("--collect idle,wak", "--collect idle,wakers"),
                                ("my", r"my\ capture.wtr"),
                                ("record --force my", r"record --force my\ capture.wtr"),
                                ("record -o my", r"record -o my\ capture.wtr"),
                                ("report -- sha256s", "report -- sha256sum"),
                                ("report -- cat my", r"report -- cat my\ capture.wtr")):
            self.type_afresh(f"waketop {typed}\t")
            self.screen.wait_for(re.escape(f"waketop {finished}"))


class Bash(Completion, support.Case):
    shell = ("bash", "--norc", "--noprofile")
    setup = f"bind 'set show-all-if-ambiguous on'; . '{COMPLETIONS}/waketop.bash'"


class Zsh(Completion, support.Case):
    shell = ("zsh", "-f")
    setup = f"fpath=('{COMPLETIONS}' $fpath); autoload compinit; compinit -uD"


class Fish(Completion, support.Case):
    shell = ("fish", "--no-config", "--private")
    setup = f"set fish_autosuggestion_enabled 0; source '{COMPLETIONS}/waketop.fish'"


if __name__ == "__main__":
    support.main()
