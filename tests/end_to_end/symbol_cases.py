"""What holds for Windows's programs and PDBs on either system: their places, servers and caches."""
import base64
import dataclasses
import functools
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import dump_files
import support
import windows_programs
from symbol_server import (SymbolServer, chunked, cut, held, redirect, silent, status, trickle,
                           whole)

SOURCE = """
static __attribute__((noinline)) int hidden(int count) { return count * %d; }
int start(int count) { return hidden(count) + 1; }
"""
NAME = "app!hidden"
BUILDS = tempfile.TemporaryDirectory(prefix="waketop-test-")


@functools.cache
def build(factor=3, name="app.exe"):
    return windows_programs.build(Path(BUILDS.name, str(factor), name), SOURCE % factor,
                                  entry="start")


def put(path, content):
    """`content` is bytes, or a file to copy."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else Path(content).read_bytes())
    return path


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*")
                  if not path.is_dir())


class SymbolCase(support.Case):
    """A subclass gives `command`, and `spell`, which makes a path one of that system."""

    def setUp(self):
        super().setUp()
        self.app = build()
        self.pdb = self.app.pdb.read_bytes()
        self.key = f"app.pdb/{self.app.pdb_key}/app.pdb"
        self.image_key = f"app.exe/{self.app.image_key}/app.exe"
        self.cache = self.folder / "caches" / "waketop" / "symbols"
        self.write_dump()

    def env(self):
        return {"_NT_SYMBOL_PATH": None, "_NT_ALT_SYMBOL_PATH": None,
                "_NT_ALTERNATE_SYMBOL_PATH": None, "WAKETOP_SYMBOL_CACHE": None,
                "WAKETOP_SYMBOL_TIMEOUT": support.TIMEOUT_S - 10}

    def write_dump(self, *programs, path=r"Q:\gone\app.exe"):
        modules = [dump_files.Module(path, 0x10000000 * number, program)
                   for number, program in enumerate(programs or [self.app], 1)]
        threads = [(tid, module.base + self.app.rva("hidden"))
                   for tid, module in enumerate(modules, 1)]
        dump_files.write_minidump("app.dmp", modules, threads, threads[0])

    def write_dump_without_guid(self):
        self.write_dump()
        dump = Path("app.dmp")
        dump.write_bytes(dump.read_bytes().replace(b"RSDS", b"none"))

    def words(self, *places):
        options = [word for place in places for word in ("--symbols", place)]
        return (*self.command, "report", "app.dmp", *options)

    def report(self, *places, status=0, **env):
        """The text and the messages together, on one line."""
        result = support.run(command=self.words(*places), env={**self.env(), **env}, status=status)
        return " ".join((result.stdout + result.stderr).split())

    def start_report(self, *places):
        with open("out.txt", "a") as out:
            return self.start(*self.words(*places), env=self.env(), stdout=out,
                              stderr=subprocess.STDOUT)

    def assert_named(self, *places, **env):
        text = self.report(*places, **env)
        self.assertIn(NAME, text)
        self.assertNotRegex(text, "names are missing|was not used")

    def assert_unnamed(self, *places, problem=None, **env):
        text = self.report(*places, **env)
        self.assertNotIn("hidden", text)
        self.assertIn("app.exe+0x", text)
        if problem:
            self.assertRegex(text, f"names are missing: .*{problem}")
        else:
            self.assertNotIn("names are missing", text)
        return text

    def serve(self, answer=None, **options):
        return SymbolServer(self, {f"/{self.key}": answer or self.pdb}, **options)


class PlaceCases:
    def test_a_file_is_matched_whatever_it_is_called(self):
        self.assert_unnamed()
        self.assert_named(put("any name; at all", self.pdb))

    def test_every_layout_of_a_folder(self):
        for number, path in enumerate((self.key, f"ap/{self.key}", self.key.swapcase(), "APP.PDB",
                                       "symbols/exe/app.pdb")):
            with self.subTest(path):
                put(f"{number}/{path}", self.pdb)
                self.assert_named(_NT_SYMBOL_PATH=self.spell(number))

    def test_a_tree_is_searched_to_its_depth_past_other_builds(self):
        put("tree/app.pdb", build(5).pdb)
        deep = put("tree/1/2/3/4/5/6/7/8/9/renamed.pdb", self.pdb)
        self.assert_unnamed("tree", problem="app.pdb does not match")
        deep.rename(deep.parents[1] / deep.name)
        self.assert_named("tree/")

    def test_another_build_is_refused_with_both_identities(self):
        other = build(5)
        guids = [program.guid.hex.upper()[:8] for program in (other, self.app)]
        self.assert_unnamed(other.pdb, problem=rf"app.pdb .*\(GUID {guids[0]}, not {guids[1]}\)")
        self.write_dump(dataclasses.replace(self.app, age=2))
        self.assert_unnamed(self.app.pdb, problem=r"\(age 1, not 2\)")

    def test_a_stamp_and_a_size_lead_to_the_image_and_that_to_the_pdb(self):
        self.write_dump_without_guid()
        self.assert_unnamed(put("alone/app.pdb", self.pdb), problem="app.pdb cannot be matched")
        self.assert_unnamed(build(5).image, problem="app.exe does not match.*time stamp")
        self.assert_named(self.app.image)

    def test_a_file_that_matches_nothing_is_told_of(self):
        text = self.report(put("a.pdb", build(5).pdb), put("b.pdb", self.pdb),
                           put("c.pdb", self.pdb))
        self.assertIn(NAME, text)
        self.assertIn("--symbols a.pdb was not used: it matches no module", text)
        self.assertEqual(text.count("was not used"), 1)

    def test_a_bad_place_is_refused_at_once(self):
        for place, message in (
                ("none", "no file or folder 'none'"), ("", "the place is empty"),
                (put("notes", b"text"), "'notes' is not a program, a debug file or a PDB"),
                (put("cut.pdb", self.pdb[:9000]), "'cut.pdb' is cut short"),
                ("ftp://me:secret@127.0.0.1/", "URL has the form"), ("http://", "URL has the form"),
                ("me:secret@127.0.0.1/x", "no file or folder"), ("sym*x", r"\* belongs only")):
            with self.subTest(place):
                text = self.report(place, status=2)
                self.assertRegex(text, f"--symbols: .*{message}")
                self.assertNotIn("secret", text)

    def test_what_a_store_has_in_place_of_a_file_is_named(self):
        for name, problem in (("app.pd_", "compressed"), ("file.ptr", "file.ptr")):
            key = f"app.pdb/{self.app.pdb_key}/{name}"
            put(f"{problem}/{key}", b"MSCF")
            self.assert_unnamed(problem, problem=f"app.pdb .*{problem}")
            self.assert_unnamed(SymbolServer(self, {f"/{key}": b"MSCF"}).url, problem=problem)


class ServerCases:
    def assert_fails(self, answer, problem, **env):
        server = self.serve(answer)
        self.assert_unnamed(server.url, problem=problem, **env)
        self.assertEqual(files_in("caches"), [])
        return server

    def test_a_download_is_kept_and_used_without_another_request(self):
        server = self.serve()
        self.assert_named(server.url)
        self.assertEqual(files_in(self.cache), [self.key])
        self.assertEqual((self.cache / self.key).read_bytes(), self.pdb)
        self.assertEqual(server.requests, [f"/{self.key}", f"/{self.image_key}"])
        self.assert_named(server.url)
        self.assertEqual(len(server.requests), 2)

    def test_a_stamp_and_a_size_fetch_the_image_first(self):
        self.write_dump_without_guid()
        server = self.serve(chunked(self.pdb))
        server.answers[f"/{self.image_key}"] = self.app.image.read_bytes()
        self.assert_named(server.url)
        self.assertEqual(server.requests, [f"/{self.image_key}", f"/{self.key}"])

    def test_every_form_of_a_symbol_path_and_its_cache(self):
        url, own = self.serve().url, self.spell("my cache")
        for path, cache in ((f"SRV*{own}*{url}/", "my cache"), (f"srv*{url}", self.cache),
                            (f"srv**{url}", self.cache),
                            (f'"symsrv*symsrv.dll*{own}*{self.spell("far")}*{url}"', "my cache"),
                            (f";none; Cache*{own} ;srv*{url};", "my cache")):
            with self.subTest(path):
                self.assert_named(_NT_SYMBOL_PATH=path)
                self.assertEqual(files_in(cache), [self.key])
                shutil.rmtree(cache)
        self.assert_named(_NT_ALT_SYMBOL_PATH=f"srv*{url}")
        self.assert_named(_NT_ALTERNATE_SYMBOL_PATH=f"srv*{url}")

    def test_a_cache_with_two_tiers_keeps_them(self):
        put("own/index2.txt", b"")
        self.assert_named(f"srv*own*{self.serve().url}")
        self.assertEqual(files_in("own"), [f"ap/{self.key}", "index2.txt"])

    def test_a_missing_file_is_no_problem_and_the_next_server_is_asked(self):
        empty = SymbolServer(self)
        self.assert_unnamed(empty.url)
        self.assertFalse(self.cache.exists())
        self.assert_named(empty.url, self.serve(status(500)).url, self.serve().url)

    def test_a_local_file_spares_the_server(self):
        server = self.serve()
        self.assert_named(server.url, self.app.pdb)
        self.assertEqual(server.requests, [])

    def test_redirections_are_followed(self):
        far = SymbolServer(self, {"/a/b?x=%2F": redirect("c", 307), "/a/c": redirect("/d", 301),
                                  "/d": self.pdb})
        self.assert_named(self.serve(redirect(f"{far.url}/a/b?x=%2F")).url)

    def test_redirections_are_bounded_and_only_to_the_web(self):
        server = self.assert_fails(redirect(f"/{self.key}"), "redirected too many times")
        self.assertEqual(server.requests.count(f"/{self.key}"), 9)
        self.assert_fails(redirect(self.app.pdb.as_uri()), "not valid http or https")

    def test_a_cut_file_is_not_kept(self):
        self.assert_fails(cut(self.pdb, Content_Length=len(self.pdb)), "app.pdb .* was cut short")
        self.assert_fails(cut(self.pdb), "app.pdb from .* cut short")

    def test_a_wrong_file_is_not_kept(self):
        for answer, problem in ((build(5).pdb.read_bytes(), "does not match"),
                                (status(200), "is a web page"), (whole(b""), "is empty"),
                                (self.app.image.read_bytes(), "another kind of file"),
                                (status(503), "HTTP status 503"),
                                (cut(self.pdb, Content_Length=1 << 40), "more than the 8 GiB")):
            with self.subTest(problem):
                self.assert_fails(answer, problem)

    def test_a_slow_server_is_given_up_for_the_run(self):
        self.write_dump(self.app, build(5))
        for answer in (silent, held(self.pdb), trickle):
            server = SymbolServer(self, otherwise=answer)
            self.assert_unnamed(server.url, problem=f"{server.host} timed out after 1 s",
                                WAKETOP_SYMBOL_TIMEOUT=1)
            self.assertLessEqual(len(server.requests), 1)
            self.assertEqual(files_in("caches"), [])

    def test_a_server_that_is_down_or_not_trusted(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            self.assert_unnamed(f"http://127.0.0.1:{closed.getsockname()[1]}",
                                problem="cannot be reached")
        server = self.serve(is_secure=True)
        self.assert_unnamed(server.url, problem="cannot be reached")
        self.assertEqual(server.requests, [])

    def test_credentials_go_to_their_server_alone(self):
        far = SymbolServer(self, otherwise=status(403))
        near = SymbolServer(self, {f"/in/{self.key}?key=secret": redirect(far.url)})
        text = self.assert_unnamed(f"http://me:top%40secret@{near.host}/in/?key=secret",
                                   problem="HTTP status 403")
        self.assertNotIn("secret", text)
        self.assertEqual(near.credentials[0],
                         "Basic " + base64.b64encode(b"me:top@secret").decode())
        self.assertEqual(far.credentials, [None])

    def test_loopback_is_never_asked_through_a_proxy(self):
        proxy = SymbolServer(self)
        self.assert_named(self.serve().url, http_proxy=proxy.url, no_proxy=None, NO_PROXY=None)
        self.assertEqual(proxy.requests, [])

    def test_a_damaged_file_in_the_cache_is_replaced(self):
        for damaged in (self.pdb[:5000], b"", build(5).pdb):
            cached = put(self.cache / self.key, damaged)
            self.assert_named(self.serve().url)
            self.assertEqual(cached.read_bytes(), self.pdb)

    def test_a_cache_that_cannot_be_written_gives_way_to_the_next(self):
        url = self.serve().url
        put("file", b"")
        put("caches", b"")
        self.assert_unnamed(f"srv*file/cache*{url}", problem="cache of symbols cannot be written")
        Path("caches").unlink()
        self.assert_named(f"srv*file/cache*{url}")
        self.assertEqual(files_in(self.cache), [self.key])

    def test_two_waketops_fill_one_cache(self):
        server = self.serve(held(self.pdb))
        both = [self.start_report(server.url) for _ in range(2)]
        support.wait_until(lambda: len(server.requests) == 2, "both requests")
        server.is_released.set()
        self.assertEqual([one.wait(support.TIMEOUT_S) for one in both], [0, 0])
        self.assertNotIn("names are missing", Path("out.txt").read_text())
        self.assertEqual(files_in(self.cache), [self.key])
        self.assertEqual((self.cache / self.key).read_bytes(), self.pdb)

    def test_being_killed_leaves_no_part_of_a_file(self):
        server = self.serve(held(self.pdb))
        process = self.start_report(server.url)
        support.wait_until(self.cache.exists, "the download to start")
        process.kill()
        process.wait()
        support.wait_until(lambda: not files_in(self.cache), lambda: files_in(self.cache))

    def test_names_from_a_capture_steer_no_path(self):
        server = SymbolServer(self, otherwise=self.pdb)
        for name in ("..", ".", "C:x.pdb", "CON", "nul.pdb", "com1 .pdb", "x.pdb.", "x.pdb ",
                     "%2e%2e", "a\nb.pdb", "a?b"):
            with self.subTest(name):
                self.write_dump(self.renamed(name), path=f"Q:\\{name}")
                self.report(server.url)
                self.assertEqual(server.requests, [])
        self.write_dump(self.renamed("../..\\a b#\u00e9.pdb"))
        self.assert_named(server.url)
        quoted, plain = "a%20b%23%C3%A9.pdb", "a b#\u00e9.pdb"
        self.assertEqual(server.requests[0], f"/{quoted}/{self.app.pdb_key}/{quoted}")
        self.assertEqual(files_in("."), [
            "app.dmp", f"caches/waketop/symbols/{plain}/{self.app.pdb_key}/{plain}"])

    def renamed(self, name):
        """The program, as if it gave that name for its PDB."""
        return dataclasses.replace(self.app, pdb=type("Named", (), {"name": name}))
