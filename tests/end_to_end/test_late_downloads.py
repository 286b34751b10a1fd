"""Dumps and PT snapshots whose symbols lie on a server that answers when the test lets it."""
import http.server
import re
import subprocess
import threading
from pathlib import Path

import support
import test_dump_names
import test_trace_names
from perf_files import BOOT_NS, PerfFile, padded, record, u32, words
from support import WAKETOP, report, run, wait_until
from test_trace_names import CALLS, NAMES, calls


class Server(http.server.ThreadingHTTPServer):
    """`files` maps the ends of paths to files."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.server.gate.wait(support.TIMEOUT_S)
            found = [file for end, file in self.server.files.items() if self.path.endswith(end)]
            body = Path(found[0]).read_bytes() if found else b""
            self.send_response(200 if found else 404)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def __init__(self, case, files, is_open=True):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.files, self.asked, self.gate = files, [], threading.Event()
        self.options = ("--symbols", f"http://127.0.0.1:{self.server_port}")
        self.env = {"XDG_CACHE_HOME": case.folder / "cache"}
        if is_open:
            self.gate.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        for step in (self.server_close, self.shutdown, self.gate.set):
            case.addCleanup(step)

    def handle_error(self, *_):
        """A client that has given up is no fault."""


def store_of(*programs):
    return {f"/{file.name}/{key}/{file.name}": file for program in programs
            for file, key in ((program.image, program.image_key), (program.pdb, program.pdb_key))}


class Dumps(test_dump_names.KernelCase):
    def test_a_new_build_s_pdb_is_downloaded_first(self):
        server = Server(self, store_of(self.kernel.program, self.driver.program))
        self.write_dump(holds_images=False)
        whole = report("new.dmp", *server.options, env=server.env)
        self.assert_is_named(whole)
        self.assertEqual(whole["dump"]["offsets"], "symbols")

    def test_a_known_build_s_screen_does_not_wait(self):
        server = Server(self, {}, is_open=False)
        run("triage", "old.dmp", command=[support.program("synthesize_dump")])
        terminal = self.terminal(WAKETOP, "old.dmp", *server.options, env=server.env)
        terminal.wait_for(r"ntoskrnl.exe\+0x3fd890")
        terminal.quit()


class Files(test_trace_names.WindowsCase):
    def test_a_listing_waits_for_the_code_and_its_names(self):
        self.build()
        server = Server(self, store_of(self.program))
        self.assertRegex(calls("trace.pt", "--image", "app.dmp", *server.options, env=server.env),
                         CALLS)
        self.assertCountEqual(server.asked, server.files)

    def test_the_screen_shows_local_names_and_then_the_server_s(self):
        self.build()
        self.program.image.rename("shapes.dll")
        server = Server(self, store_of(self.program), is_open=False)
        terminal = self.terminal(WAKETOP, "trace.pt", "--image", "app.dmp", "--image", "shapes.dll",
                                 *server.options, env=server.env)
        self.assertNotIn("hidden", terminal.wait_for("shapes::draw").string)
        server.gate.set()
        terminal.wait_for("hidden")
        terminal.quit()


class PerfData(test_trace_names.LinuxCase):
    def test_an_image_is_downloaded_for_its_code_though_its_names_are_here(self):
        [build_id] = re.findall(r"Build ID: (\w+)", run("-n", "app", command=["readelf"]).stdout)
        [older] = re.findall(r"(\w+) t _ZN5crate5older", run("whole", command=["nm"]).stdout)
        test_trace_names.write_trace(int(older, 16), True)
        naming, mapping, has_build_id, user = 3, 10, 1 << 14, 2
        file = PerfFile("power:cpu_idle")
        trailer = words(7 << 32 | 7, BOOT_NS, 0, 100)
        file.other(naming, 0, 0, u32(7, 7) + b"app\0")
        file.records.append(record(
            mapping, u32(7, 7) + words(0x401000, 0x1000, 0x1000) + u32(20) +
            bytes.fromhex(build_id) + u32(5, 2) + padded(b"/gone/app\0") + trailer,
            has_build_id | user))
        file.trace(10, padded(Path("trace.pt").read_bytes()))
        Path("perf.data").write_bytes(file.plain())
        server = Server(self, {"/executable": "app"})
        self.assertRegex(calls("perf.data", "--symbols", "debug", *server.options, env=server.env),
                         r"crate::older\n.*  crate::inner::newest")
        self.assertEqual(server.asked, [f"/buildid/{build_id}/executable"])


class Live(test_trace_names.LinuxCase):
    def test_a_listing_waits_and_its_command_does_not(self):
        server = Server(self, {"/debuginfo": "debug/app.debug"}, is_open=False)
        tracer = self.start(WAKETOP, "trace", "--format", "calls", "--step", 12, *server.options,
                            "--", "./app", env=server.env, stdout=subprocess.PIPE, text=True)
        wait_until(lambda: server.asked and Path("ended").exists(), "the command to end")
        server.gate.set()
        self.assertRegex(tracer.communicate(timeout=support.TIMEOUT_S)[0], NAMES)

    def test_the_wait_can_be_cancelled(self):
        server = Server(self, {}, is_open=False)
        terminal = self.terminal(WAKETOP, "trace", "--step", 12, *server.options, "--", "./app",
                                 env=server.env)
        terminal.wait_for("Ctrl-C gives up")
        terminal.press("C-c")
        self.assertEqual(terminal.wait_for_exit(), 0, terminal.text())
        self.assertIn("app+0x", terminal.text())

    def test_the_screen_shows_local_names_and_then_the_server_s(self):
        router = support.program("router")
        run(router, "-o", "router", command=["strip"])
        _, tid = self.start_router(self.folder / "router")
        [build_id] = re.findall(r"Build ID: (\w+)", run("-n", router, command=["readelf"]).stdout)
        server = Server(self, {f"{build_id}/debuginfo": router}, is_open=False)
        terminal = self.terminal(WAKETOP, "--step", 2000, *server.options, env=server.env)
        terminal.wait_for("LIVE")
        terminal.press("r")
        terminal.wait_for("Recording to")
        terminal.type(f"t/{tid} router")
        terminal.press("Enter")
        terminal.wait_for(rf"> *\d+ +{tid} +router +worker")
        terminal.press("t")
        terminal.wait_for(r"router\+0x")
        server.gate.set()
        terminal.wait_for("handle_request")
        terminal.quit()
        [recording] = Path().glob("*.wtr")
        self.assertEqual(len(report(recording)["traces"]), 1)
        self.assertIn("handle_request", calls(recording))


if __name__ == "__main__":
    support.main()
