"""Where symbols are found: files, folders, stores, servers on loopback, and caches."""
import dataclasses
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import support
import windows_programs
from heap_support import EXACT, need_uprobes
from support import WAKETOP, program, run
from symbol_cases import SOURCE, PlaceCases, ServerCases, SymbolCase, build, files_in, put
from symbol_server import SymbolServer, cut, held, redirect

NOBODY = 65534


def build_id(path):
    return "".join(re.findall(r"Build ID: (\w+)", run("-n", path, command=["readelf"]).stdout))


class LinuxCase(SymbolCase):
    command = (WAKETOP,)

    def env(self):
        return {**super().env(), "XDG_CACHE_HOME": self.spell("caches"), "HOME": self.spell("home")}

    def spell(self, path):
        return str(self.folder / str(path))


class Places(PlaceCases, LinuxCase):
    def test_every_command_that_shows_names_takes_the_option(self):
        symbols = ("--symbols", self.app.pdb)
        run("record", "app.dmp", "-o", "app.wtr", *symbols)
        self.assertIn("app!hidden", run("report", "app.wtr").stdout)
        self.assertIn("hidden", run("export", "app.dmp", *symbols).stdout)
        self.assertNotIn("--symbols", run("diff", "app.wtr", "app.wtr", *symbols,
                                          status=None).stderr)
        self.assertIn("does not apply", run("doctor", *symbols, status=2).stderr)

    def test_a_recorded_warning_gives_way_to_the_names(self):
        run("record", "app.dmp", "-o", "app.wtr", "--symbols", build(5).pdb)
        self.assertIn("does not match", run("report", "app.wtr").stdout)
        text = run("report", "app.wtr", "--symbols", self.app.pdb).stdout
        self.assertIn("app!hidden", text)
        self.assertNotIn("does not match", text)

    def test_a_recording_without_an_identity_says_why_it_gets_no_names(self):
        run("--strip-all", "-R", ".note.gnu.build-id", program("leaky"), "leaky",
            command=["objcopy"])
        run("record", *EXACT, "-o", "run.wtr", "--", "./leaky", 1)
        self.assertRegex(" ".join(support.report("run.wtr", "--symbols", ".")["warnings"]),
                         "No names can be sought for leaky: .* has no build id")

    def test_a_value_may_have_quotes_spaces_and_a_tilde(self):
        put("home/my symbols/app.pdb", self.pdb)
        self.assert_named(' "~/my symbols/" ')

    def test_only_regular_files_are_opened(self):
        Path("tree").mkdir()
        os.mkfifo("tree/app.pdb")
        Path("tree/app.exe").symlink_to("/dev/zero")
        Path("tree/circle").symlink_to(".")
        self.write_dump(path=self.spell("tree/app.pdb"))
        self.assertIn("app.pdb is not a regular file", self.report("tree"))
        self.assertIn("is not a regular file", self.report("tree/app.pdb", status=2))

    def test_a_pdb_is_found_where_its_image_says(self):
        app = windows_programs.build("bin/app.exe", SOURCE % 3, entry="start",
                                     link_options=[f"/pdbaltpath:{self.spell('far/app.pdb')}"])
        self.write_dump(app)
        Path("far").mkdir()
        app.pdb.rename("far/app.pdb")
        self.assert_named(app.image)

    def test_a_given_image_leads_to_its_pdb_or_is_refused_even_if_the_module_s_own_is_here(self):
        self.write_dump(path=self.spell(put("bin/app.exe", self.app.image)))
        self.assert_unnamed(build(5).image, problem="app.exe does not match")
        self.assert_named(self.app.image)


class Servers(ServerCases, LinuxCase):
    def test_a_cache_on_a_windows_drive_makes_no_folder(self):
        url = self.serve().url
        self.assert_named(_NT_SYMBOL_PATH=rf"cache*D:/c;C:\x;srv*C:\symbols*\\host\share*{url}")
        self.assertEqual(files_in("."), ["app.dmp", f"caches/waketop/symbols/{self.key}"])

    def test_a_signal_ends_a_download(self):
        server = self.serve(held(self.pdb))
        process = self.start_report(server.url)
        support.wait_until(self.cache.exists, "the download to start")
        process.send_signal(signal.SIGINT)
        process.wait(support.TIMEOUT_S)
        self.assertNotIn("timed out", Path("out.txt").read_text())
        self.assertEqual((files_in(self.cache), server.requests), ([], [f"/{self.key}"]))

    def test_a_full_cache(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
        result = run(command=self.words(self.serve().url), env=self.env(), preexec_fn=limit)
        self.assertIn("cannot be written (file too large)",
                      " ".join((result.stdout + result.stderr).split()))
        self.assertEqual(files_in(self.cache), [])

    def test_under_sudo_the_cache_is_the_user_s_and_no_link_misleads_root(self):
        if os.geteuid() != 0:
            self.skipTest("acting for another user needs root")
        self.folder.chmod(0o755)
        home, url = self.folder / "home", self.serve().url
        home.mkdir()
        os.chown(home, NOBODY, NOBODY)
        sudo = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY, "XDG_CACHE_HOME": None}
        self.assert_named(url, **sudo)
        self.assertEqual(files_in(home), [f".cache/waketop/symbols/{self.key}"])
        self.assertEqual({(path.stat().st_uid, path.stat().st_gid) for path in home.rglob("*")},
                         {(NOBODY, NOBODY)})

        cached = home / ".cache/waketop/symbols" / self.key
        cached.unlink()
        cached.symlink_to(put("root/precious", b"precious"))
        self.assert_named(url, **sudo)
        shutil.rmtree(cached.parents[1])
        cached.parents[1].symlink_to(self.folder / "root")
        self.assert_unnamed(url, problem="permission denied", **sudo)
        self.assertEqual([path.read_bytes() for path in Path("root").iterdir()], [b"precious"])

    def test_https_is_never_left_for_http(self):
        plain, secure = self.serve(), self.serve(is_secure=True)
        self.assert_named(secure.url, SSL_CERT_FILE=secure.certificate)
        shutil.rmtree(self.cache)
        secure.answers[f"/{self.key}"] = redirect(f"{plain.url}/{self.key}")
        self.assert_unnamed(secure.url, problem="from https to http",
                            SSL_CERT_FILE=secure.certificate)
        self.assertEqual(plain.requests, [])

    def test_libcurl_is_loaded_only_for_a_server(self):
        self.assertNotIn("libcurl", self.report(self.app.pdb, LD_DEBUG="files"))
        for name in ("libcurl.so.4", "libcurl-gnutls.so.4"):
            put(f"lib/{name}", b"broken")
        self.assert_unnamed(self.serve().url, problem="need libcurl", LD_LIBRARY_PATH="lib")

    def test_an_age_is_asked_for_in_both_cases(self):
        self.write_dump(dataclasses.replace(self.app, age=26))
        server = SymbolServer(self)
        self.assert_unnamed(server.url)
        self.assertEqual([path.split("/")[2][32:] for path in server.requests[:2]], ["1a", "1A"])


class ElfFiles(LinuxCase):
    """bin/app is stripped, and `self.debug` has the rest."""

    def setUp(self):
        super().setUp()
        self.compile("--build-id")

    def compile(self, linking, factor=3):
        put("app.c", (SOURCE % factor + "int main(int count) { return start(count); }").encode())
        Path("bin").mkdir(exist_ok=True)
        run("-g", f"-Wl,{linking}", "app.c", "-o", "whole", command=["gcc"])
        run("--only-keep-debug", "whole", "app.debug", command=["objcopy"])
        run("--strip-all", "--add-gnu-debuglink=app.debug", "whole", "bin/app", command=["objcopy"])
        self.address = re.search(r"(\w+) t hidden", run("whole", command=["nm"]).stdout)[1]
        self.id = build_id("whole")
        self.debug, self.whole = Path("app.debug").read_bytes(), Path("whole").read_bytes()

    def look_up(self, *places, **env):
        result = run("bin/app", *places, command=[program("symbolize")],
                     input=self.address.encode(), env={**self.env(), **env})
        return result.stdout, result.stderr

    def assert_found(self, *places, **env):
        names, problem = self.look_up(*places, **env)
        self.assertRegex(names, r"^hidden\n.*app.c:2\n")
        self.assertEqual(problem, "")

    def assert_refused(self, *places, problem, **env):
        names, told = self.look_up(*places, **env)
        self.assertEqual(names, "??\n??:0\n\n")
        self.assertRegex(told, problem)

    def test_every_place_of_a_debug_file(self):
        split = f".build-id/{self.id[:2]}/{self.id[2:]}"
        self.assert_refused(problem="^$")
        for path, content, places in (
                ("bin/app.debug", self.debug, []), ("bin/.debug/app.debug", self.debug, []),
                (f"home/.debug/{split}/elf", self.whole, []), ("x", self.debug, ["x"]),
                ("x", self.whole, ["x"]), (f"d/{split}.debug", self.debug, ["srv*d"]),
                (f"d/{self.id}/debuginfo", self.debug, ["srv*d"]),
                (f"d/usr/lib/debug/{split}.debug", self.debug, ["d"]),
                ("d/out/release/other-name", self.whole, ["d"])):
            with self.subTest(path):
                put(path, content)
                self.assert_found(*places)
                Path(path).unlink()

    def test_another_build_is_refused_with_both_identities(self):
        old, old_id = put("old/app.debug", self.debug), self.id
        self.compile("--build-id", 5)
        problem = rf"app.debug does not match.*\(build id {old_id[:8]}, not {self.id[:8]}\)"
        self.assert_refused(old, problem=problem)
        self.assert_refused("old", problem=problem)
        self.assert_found("old", "whole")
        old.rename("bin/app.debug")
        self.assert_refused(problem=problem)

    def test_without_a_build_id_the_link_s_checksum_decides(self):
        self.compile("--build-id=none")
        self.assert_found(put("renamed", self.debug))
        self.assert_refused(put("d/app.debug", self.debug + b"\0"), problem="lacks the checksum")
        run("--strip-all", "whole", "bin/app", command=["objcopy"])
        self.assert_refused("app.debug", problem="does not say which build of app ran")

    def test_debuginfod_is_asked_once_and_its_file_is_checked(self):
        path = f"/buildid/{self.id}/debuginfo"
        for answer, problem in ((cut(self.debug), "app.debug from"),
                                (build().pdb.read_bytes(), "for another system")):
            self.assert_refused(SymbolServer(self, {path: answer}).url, problem=problem)
        self.assertEqual(files_in("caches"), [])
        server = SymbolServer(self, {path: self.debug})
        self.assert_found(server.url)
        self.assert_found(server.url)
        self.assertEqual(server.requests, [path])

    def test_what_dwz_moved_is_downloaded_too(self):
        for name, level in (("whole", "-O1"), ("twin", "-O2")):
            run("-g", level, "-Wl,--build-id", support.ROOT / "tests/workloads/inlined_leak.c",
                "-o", name, command=["gcc"])
        run("-m", "shared", "-M", "/nowhere/shared", "whole", "twin", command=["dwz"])
        run("whole", "-o", "bin/app", command=["strip"])
        files = {f"/buildid/{build_id(name)}/debuginfo": Path(name).read_bytes()
                 for name in ("whole", "shared")}
        start, size = re.search(r"(\w+) (\w+) T main\n",
                                run("-S", "whole", command=["nm"]).stdout).groups()
        self.address = "".join(f"{int(start, 16) + at:x}\n" for at in range(int(size, 16)))
        wanted = run("whole", "shared", command=[program("symbolize")],
                     input=self.address.encode()).stdout

        own, shared = files
        server = SymbolServer(self, {own: files[own]})
        self.assertIn("has part of its DWARF in shared", self.look_up(server.url)[1])
        server.answers.update(files)
        for _ in range(2):
            self.assertEqual(self.look_up(server.url), (wanted, ""))
        self.assertEqual(server.requests, [own, shared, shared])

    def test_damage_inside_a_cached_file_tells_which_to_delete(self):
        url = SymbolServer(self, {f"/buildid/{self.id}/debuginfo": self.debug}).url
        key = f"{self.id}/debuginfo"
        put("noise", b"\xff" * 64)
        run("--update-section", ".debug_info=noise", "app.debug", put(self.cache / key, b""),
            command=["objcopy"])
        problem = self.look_up(url)[1]
        self.assertIn(f"damaged; to download it again, delete {key} from the cache", problem)
        (self.cache / key).unlink()
        self.assert_found(url)

    def test_servers_may_be_given_as_debuginfod_lists_them(self):
        server = SymbolServer(self, {f"/a%20b/buildid/{self.id}/debuginfo": self.debug})
        self.assert_found(f"{SymbolServer(self).url}/  {server.url}/a b ")

    def test_root_follows_no_link_to_what_its_owner_may_not_read(self):
        if os.geteuid() != 0:
            self.skipTest("acting for another user needs root")
        self.folder.chmod(0o755)
        secret = put("kept/app.debug", self.debug)
        for link, target in (("bin/app.debug", secret), ("bin/.debug", secret.parent)):
            Path(link).symlink_to(target.resolve())
            os.lchown(link, NOBODY, NOBODY)
            secret.chmod(0o644)
            self.assert_found()
            secret.chmod(0o600)
            self.assert_refused(problem="app.debug is not read, since the user who points to it")
            self.assert_found("bin" if target == secret else link)
            os.unlink(link)

    def test_a_container_s_debug_file_is_read_with_its_process_s_rights(self):
        if os.geteuid() != 0 or run("--mount", "true", command=["unshare"], status=None).returncode:
            self.skipTest("a private mount needs root")
        need_uprobes()
        self.folder.chmod(0o755)
        Path("private").mkdir()
        run("--only-keep-debug", program("leaky"), "leaky.debug", command=["objcopy"])
        run("--strip-all", "--add-gnu-debuglink=leaky.debug", program("leaky"), "leaky",
            command=["objcopy"])
        for mode, wanted in ((644, "parse_header"), (600, "leaky.debug is not read")):
            process = self.start(
                "unshare", "--mount", "sh", "-c",
                f"mount -t tmpfs none private && cp leaky* private && chmod {mode} private/*.debug"
                f" && exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "
                "private/leaky 600")
            support.wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "leaky\n",
                               "the program to start")
            self.assertIn(wanted, str(support.report(*EXACT, "--pid", process.pid, "-d", "2s")))
            process.kill()

    def test_no_build_id_goes_to_a_server_that_was_not_named_for_it(self):
        server = SymbolServer(self, otherwise=self.debug)
        self.assert_refused(problem="^$", DEBUGINFOD_URLS=server.url,
                            _NT_SYMBOL_PATH=f"srv*{server.url}")
        self.assertEqual(server.requests, [])


if __name__ == "__main__":
    support.main()
