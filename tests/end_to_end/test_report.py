"""`waketop report` on a file: its formats, its windows and its options."""
import csv
import io
import re
from pathlib import Path

import support
from captures import NS_PER_S, STORM_CPUS, STORM_PERIODS_PER_S, check_sums, each_cpu, storm
from support import report, run


def flatten(value, path=()):
    """Each figure under its dotted name, as the CSV spells it."""
    if isinstance(value, (dict, list)):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(inner, (*path, str(key)))
    else:
        yield ".".join(path), value


class Formats(support.Case):
    def test_json_has_the_known_answer(self):
        ours = report(storm(20))
        self.assertEqual(ours["schema"], 1)
        self.assertEqual(ours["source"]["duration_ns"], 20 * NS_PER_S)
        self.assertEqual(each_cpu(ours, "periods"), [20 * STORM_PERIODS_PER_S] * STORM_CPUS)
        check_sums(self, ours)
        absent = {name for name, section in ours.items() if section is None}
        self.assertEqual(absent, set(ours["unavailable"]))

    def test_csv_agrees_with_json(self):
        ours = report(storm())
        rows = list(csv.reader(io.StringIO(run("report", "storm.wtr", "--format=csv").stdout),
                               strict=True))
        self.assertEqual(rows[0], ["section", "cpu", "figure", "value"])
        table = {(section, cpu, figure): value for section, cpu, figure, value in rows[1:]}
        self.assertEqual(len(table), len(rows) - 1)
        parts = [("source", "", ours["source"])]
        parts += [("idle", str(cpu.pop("cpu")), cpu) for cpu in ours["idle"]["cpus"]]
        for section, cpu, figures in parts:
            for name, value in flatten(figures):
                text = table[section, cpu, name]
                self.assertEqual(text if isinstance(value, str) else
                                 support.parse_json(text or "null"), value, name)

    def test_text_agrees_with_json(self):
        ours, text = report(storm()), run("report", "storm.wtr").stdout
        lines = text.splitlines()
        heading = next(line for line in lines if re.match(r" +CPU +busy%", line))
        for cpu, line in zip(ours["idle"]["cpus"], lines[lines.index(heading) + 1:]):
            row = dict(zip(re.split(r"  +", heading.strip()), re.split(r"  +", line.strip())))
            self.assertEqual((int(row["CPU"]), int(row["periods"])), (cpu["cpu"], cpu["periods"]))
            for part in ("busy", "idle"):
                self.assertAlmostEqual(float(row[f"{part}%"]), delta=0.05,
                                       second=100 * cpu[f"{part}_ns"] / (20 * NS_PER_S))
        cell = ours["idle"]["bucket_limits_ns"].index(16_000_000)
        count = sum(histogram[cell] for histogram in each_cpu(ours, "histogram"))
        self.assertRegex(text, rf"8-16 ms +{count} ")

    def test_without_a_terminal_the_monitor_prints_the_report(self):
        self.assertEqual(run(storm()).stdout, run("report", "storm.wtr").stdout)

    def test_a_dumb_terminal_gets_the_report_too(self):
        terminal = self.terminal(support.WAKETOP, storm(), size=(120, 60), env={"TERM": "dumb"})
        self.assertEqual(terminal.wait_for_exit(), 0)
        terminal.wait_for("Idle lengths")

    def test_output_goes_to_a_file(self):
        self.assertEqual(run("report", storm(), "-o", "out.txt").stdout, "")
        self.assertEqual(Path("out.txt").read_text(), run("report", "storm.wtr", "-o", "-").stdout)


class Windows(support.Case):
    def test_neighbouring_windows_add_up(self):
        whole = report(storm(20))
        parts = [report("storm.wtr", *window) for window in (
            ("--to", "3.456789s"), ("--from", "3.456789s", "--to", "11s"), ("--from", "11s"))]
        self.assertEqual([part["source"]["duration_ns"] for part in parts],
                         [3_456_789_000, 7_543_211_000, 9 * NS_PER_S])
        for figure in ("busy_ns", "idle_ns", "periods", "period_ns"):
            sums = [sum(one) for one in zip(*(each_cpu(part, figure) for part in parts))]
            self.assertEqual(sums, each_cpu(whole, figure), figure)

    def test_to_may_lie_beyond_the_end_but_from_may_not(self):
        self.assertEqual(report(storm(20), "--to", "1h"), report("storm.wtr"))
        result = run("report", "storm.wtr", "--from", "21s", status=1)
        self.assertRegex(result.stderr, r"--from .* beyond .* 20\.000 s")
        self.assertEqual(result.stdout, "")

    def test_buckets(self):
        ours = report(storm(2), "--buckets", "100us, 4ms,20ms")
        self.assertEqual(ours["idle"]["bucket_limits_ns"], [100_000, 4_000_000, 20_000_000])
        self.assertEqual(each_cpu(ours, "histogram"), [[0, 0, 100, 0]] * STORM_CPUS)

    def test_durations_as_people_type_them(self):
        storm(100)
        for words, seconds in ((["10"], 10), (["10s"], 10), (["1.5 s"], 1.5), (["1.5", "s"], 1.5),
                               (["1m30s"], 90), (["500MS"], 0.5), (["1m 30s"], 90), ([" 2s "], 2),
                               (["1min"], 60), (["250000µs"], 0.25), ([".5"], 0.5)):
            with self.subTest(words):
                ours = report("storm.wtr", "--to", *words)
                self.assertEqual(ours["source"]["duration_ns"], seconds * NS_PER_S)


class Usage(support.Case):
    def test_mistakes_give_status_2_and_name_the_cause(self):
        for arguments, cause in (
                ("--frobnicate", "--frobnicate"), ("report --format xml", "'xml'"),
                ("report -d", "needs a value"), ("report -d soon", "soon"),
                ("report -d 0", "more than zero"), ("report -d -5s", "--duration"),
                ("report -d 10parsecs", "parsecs"), ("report -d 99999999999999h", "--duration"),
                ("report -d nan", "nan"), ("--interval 1ms", "--interval"),
                ("--history 12", "--history"), ("--collect sheep", "sheep"),
                ("report a.etl --from 2s --to 1s", "--to"), ("report a.etl b.etl", "b.etl"),
                ("report a.etl --buckets 1ms,,", "--buckets"), ("report a.etl -d 1s", "--from"),
                ("report a.etl -- true", "not both"), ("report --", "name a program"),
                ("record", "-o"), ("--format json", "waketop report"), ("doctor a.etl", "no file")):
            with self.subTest(arguments):
                result = run(*arguments.split(), status=2)
                self.assertIn(cause, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_help_and_version(self):
        text = run("--help").stdout
        for word in ("report", "record", "doctor", "--from", "--buckets", "--history", "--ascii"):
            self.assertIn(word, text)
        self.assertRegex(run("--version").stdout, r"^waketop \d+\.\d+\.\d+")


class OptionsWithoutEffect(support.Case):
    def test_a_target_that_nothing_uses_is_wrong_usage(self):
        for words, hint in (("report --pid 1", "--collect heap"), ("--pid 1", "--collect heap"),
                            ("record -o x --tid 1", "--collect trace"),
                            ("report --collect heap --tid 1", "--pid")):
            self.assertIn(hint, run(*words.split(), status=2).stderr)

    def test_the_others_are_named_and_change_nothing(self):
        plain = run("report", storm(1))
        self.assertEqual(plain.stderr, "")
        for words in ("--collect idle", "--interval 2s", "--history 9MB", "--force"):
            result = run("report", "storm.wtr", *words.split())
            self.assertIn(f"{words.split()[0]} has no effect", result.stderr)
            self.assertEqual(result.stdout, plain.stdout)
        live = {"--heap-sample": 0, "--trace-size": "4KiB", "--trace-mode": "both",
                "--trace-filter": "libc", "--cpu-model": "6/94/3", "--exit-latency": 5,
                "--buckets": "1ms"}
        errors = run("report", "-d", "1ms", "--collect", "idle", "--format", "openmetrics",
                     *(f"{name}={value}" for name, value in live.items())).stderr
        self.assertEqual({name for name in (*live, "--collect") if f"{name} has no" in errors},
                         set(live))
        self.assertIn("whole machine", run("report", "storm.wtr", "--pid", 1).stderr)
        self.assertIn("--trigger has no effect", run("storm.wtr", "--trigger", "signal").stderr)


if __name__ == "__main__":
    support.main()
