"""What waketop writes, as root too: never through a link, never over a file, and privately."""
import gzip
import os
import pwd
import shutil
import stat
import subprocess
from pathlib import Path

import support
from captures import NOBODY, flipped, storm
from support import WAKETOP, report, run, sample

SUDO = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}


def owner_and_mode(path):
    status = os.stat(path)
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


class Files(support.Case):
    def setUp(self):
        super().setUp()
        storm(2)
        self.precious = Path("precious")
        self.precious.write_text("precious")

    def tearDown(self):
        self.assertEqual(self.precious.read_text(), "precious")
        self.assertEqual(list(self.folder.glob("*.part")), [])

    def test_a_recording_never_replaces_a_file_unasked(self):
        for source in (["storm.wtr"], ["-d", "100ms"]):
            self.assertRegex(run("record", *source, "-o", "precious", status=1).stderr,
                             "precious already exists.*--force")
        terminal = self.terminal(WAKETOP, "-o", "precious")
        self.assertEqual(terminal.wait_for_exit(), 1)
        terminal.wait_for("already exists")

    def test_force_replaces_the_name_and_spares_a_hard_link(self):
        os.link("precious", "old.wtr")
        run("record", "storm.wtr", "-o", "old.wtr", "--force")
        self.assertEqual(report("old.wtr"), report("storm.wtr"))

    def test_the_input_is_never_the_output(self):
        before = Path("storm.wtr").read_bytes()
        for command in ("record", "report"):
            result = run(command, "storm.wtr", "-o", "./storm.wtr", "--force", status=1)
            self.assertIn("being read", result.stderr)
        self.assertEqual(Path("storm.wtr").read_bytes(), before)

    def test_no_symlink_is_followed(self):
        os.symlink("precious", "link")
        os.symlink("planted", "dangling")
        for name in ("link", "dangling"):
            for command in (["record", "storm.wtr"], ["report", "storm.wtr"], ["doctor"]):
                with self.subTest(name=name, command=command):
                    result = run(*command, "-o", name, "--force", status=1)
                    self.assertRegex(result.stderr, f"{name}: .*link")
        self.assertFalse(Path("planted").exists())

    def test_a_folder_linked_by_oneself_is_followed(self):
        os.mkdir("real")
        os.symlink("real", "mine")
        run("record", "storm.wtr", "-o", "mine/copy.wtr")
        self.assertEqual(os.listdir("real"), ["copy.wtr"])

    def test_only_its_maker_can_read_a_recording(self):
        Path("old.wtr").touch(0o666)
        for name in ("new.wtr", "old.wtr"):
            run("record", "storm.wtr", "-o", name, "--force", umask=0)
            self.assertEqual(owner_and_mode(name), (os.geteuid(), os.getegid(), 0o600))

    def test_an_unwritable_place_fails_before_the_capture(self):
        for name, cause in (("no/such/folder.wtr", "no such file"), (".", "directory")):
            result = run("record", "-o", name, "--", "touch", "ran", status=1)
            self.assertRegex(result.stderr, f"cannot write {name}: .*{cause}")
        self.assertFalse(Path("ran").exists())

    def test_a_full_disk_or_a_closed_pipe_fails_a_report(self):
        self.assertIn("no space", run("report", "storm.wtr", "-o", "/dev/full", status=1).stderr)
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertIn("broken pipe", run("report", "storm.wtr", stdout=writer, status=1).stderr)


class Captures(support.Case):
    WRITERS = (["report", "storm.wtr"], ["report", "storm.wtr", "--format", "openmetrics"],
               ["diff", "storm.wtr", "storm.wtr"], ["export", "storm.wtr"], ["doctor"],
               ["trace", "storm.wtr"])

    def setUp(self):
        super().setUp()
        self.data = storm(2).read_bytes()

    def assert_spared(self, contents, name, writers=WRITERS[:1]):
        Path("old").write_bytes(contents)
        for writer in writers:
            with self.subTest(name, writer=writer):
                self.assertRegex(run(*writer, "-o", "old", status=1).stderr,
                                 f"old already exists, and is .*{name}.*--force")
                self.assertEqual(Path("old").read_bytes(), contents)
                self.assertEqual(sorted(os.listdir()), ["old", "storm.wtr"])

    def test_no_command_replaces_a_recording(self):
        self.assert_spared(self.data, "a recording", self.WRITERS)

    def test_nor_one_that_is_damaged_or_packed_nor_another_tool_s(self):
        for contents, name in (
                (self.data[:9], "a recording"), (flipped(self.data, 0), "a recording"),
                (bytes(100) + self.data[100:], "not a text"), (gzip.compress(self.data), "gzip"),
                (b"a line of a log\n" * 30_000 + self.data, "not a text"),
                (b"\x17\x08Dtracing6\0", "trace-cmd"), (b"# tracer: nop\n", "ftrace"),
                (b'{"traceEvents":[]}', "Chrome")):
            self.assert_spared(contents, name)

    def test_nor_a_real_trace_or_dump(self):
        for file, name in (("etl/vista-2cpu-32bit-classic.etl", ".etl"),
                           ("dumps/u_crash_x86.dmp", "dump"), ("pt/user-packets.pt", "Intel PT"),
                           ("pt/skylake-echo.perf.data", "perf.data")):
            self.assert_spared(sample(file).read_bytes(), name)

    def test_nor_a_file_that_cannot_be_read(self):
        os.chmod(".", 0o777)
        os.chmod("storm.wtr", 0o644)
        Path("old").write_text("perhaps a trace")
        os.chmod("old", 0)
        result = run("report", "storm.wtr", "-o", "old", command=[shutil.copy(WAKETOP, ".")],
                     status=1, user=NOBODY if os.geteuid() == 0 else None)
        self.assertRegex(result.stderr, "unreadable.*--force")

    def test_nor_one_that_comes_in_the_meantime(self):
        Path("old").write_text("an earlier report")
        result = run("report", "--collect", "idle", "-o", "old", "--", "cp", "storm.wtr", "old",
                     status=1)
        self.assertEqual(Path("old").read_bytes(), self.data)
        self.assertIn(f"the result is in {next(self.folder.glob('*.part')).name}", result.stderr)

    def test_force_does(self):
        for writer in self.WRITERS[:4]:
            Path("old").write_bytes(self.data)
            run(*writer, "-o", "old", "--force")
            self.assertEqual(Path("old").read_text(), run(*writer).stdout)

    def test_an_earlier_result_needs_no_force(self):
        Path("old").write_text("a report that PowerShell saved\r\n", encoding="utf-16")
        for writer in (*self.WRITERS[:4], ["export", "storm.wtr", "--format", "trace-event"],
                       ["report", "storm.wtr", "--format", "json"],
                       ["report", "storm.wtr", "--format", "csv"], self.WRITERS[0]):
            run(*writer, "-o", "old")
            self.assertEqual(Path("old").read_text(), run(*writer).stdout)


class UnderSudo(support.Case):
    def setUp(self):
        if os.geteuid() != 0:
            self.skipTest("acting for another user needs root")
        super().setUp()
        os.chown(self.folder, NOBODY, NOBODY)

    def test_output_belongs_to_the_invoking_user(self):
        for command in ("record", "report", "doctor"):
            run(command, "-d", "100ms", "-o", command, env=SUDO)
            self.assertEqual(owner_and_mode(command), (NOBODY, NOBODY, 0o600), command)

    def test_the_monitor_s_files_do_too(self):
        terminal = self.terminal(WAKETOP, storm(2), env=SUDO)
        terminal.wait_for("figures: all")
        terminal.press("s")
        name = terminal.wait_for(r"Saved (\S+\.wtr)")[1]
        self.assertEqual(owner_and_mode(name), (NOBODY, NOBODY, 0o600))

    def test_the_command_runs_as_the_invoking_user(self):
        result = run("report", "-o", "out", "--", "sh", "-c", "id -u; id -ru; id -G", env=SUDO)
        self.assertEqual(result.stdout.split(), [str(NOBODY)] * 3)

    def test_doas_and_pkexec_are_like_sudo(self):
        account = pwd.getpwuid(NOBODY)
        groups = run("-G", account.pw_name, command=["id"]).stdout.split()
        for env in ({"DOAS_USER": account.pw_name}, {"PKEXEC_UID": NOBODY},
                    {"SUDO_UID": 0, "SUDO_GID": 0, "DOAS_USER": account.pw_name}):
            with self.subTest(env):
                result = run("report", "--collect", "idle", "-o", "out", "--", "sh", "-c",
                             "id -u; id -ru; echo $HOME; id -G", env=env)
                self.assertEqual(result.stdout.split(),
                                 [str(NOBODY), str(NOBODY), account.pw_dir, *groups])
                self.assertEqual(owner_and_mode("out"), (NOBODY, account.pw_gid, 0o600))

    def test_a_command_that_cannot_run_fails_as_without_sudo(self):
        result = run("report", "--", "./nothing", env=SUDO, stdout=subprocess.DEVNULL, status=1)
        self.assertIn("cannot run ./nothing", result.stderr)

    def test_a_folder_linked_by_a_third_user_is_not_followed(self):
        os.mkdir("real")
        os.symlink("real", "theirs")
        os.lchown("theirs", NOBODY - 1, NOBODY - 1)
        self.assertIn("link", run("record", storm(2), "-o", "theirs/x", env=SUDO, status=1).stderr)
        self.assertEqual(os.listdir("real"), [])


if __name__ == "__main__":
    support.main()
