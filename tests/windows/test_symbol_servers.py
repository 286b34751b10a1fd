"""Places, servers and caches of symbols on Windows, with WinHTTP."""
from pathlib import Path

import wine
import support
from symbol_cases import PlaceCases, ServerCases, SymbolCase, build, files_in, put
from symbol_server import held


class WindowsCase(SymbolCase):
    command = wine.PLAIN

    def env(self):
        # Wine sets LOCALAPPDATA by itself.
        return {**super().env(), "WAKETOP_SYMBOL_CACHE": self.spell("caches/waketop/symbols")}

    def spell(self, path):
        return "Z:" + str(self.folder / str(path)).replace("/", "\\")


class Places(PlaceCases, WindowsCase):
    def test_a_module_is_read_where_it_lay_but_only_on_a_drive(self):
        put("bin/app.exe", self.app.image)
        put("bin/app.pdb", self.pdb)
        path = self.spell("bin/app.exe")
        for spelt in (path, f"\\??\\{path}"):
            self.write_dump(path=spelt)
            self.assert_named()
        for spelt in (f"\\\\.\\{path}", f"\\\\?\\unix{path[2:]}", str(self.folder / "bin/app.exe")):
            self.write_dump(path=spelt)
            self.assert_unnamed()

    def test_a_pdb_of_another_build_beside_the_image_is_refused(self):
        put("bin/app.exe", self.app.image)
        put("bin/app.pdb", build(5).pdb)
        self.write_dump(path=self.spell("bin/app.exe"))
        self.assert_unnamed(problem="app.pdb does not match")

    def test_another_version_of_a_system_file_is_told_only_on_request(self):
        self.write_dump(path=r"\SystemRoot\system32\kernel32.dll")
        self.assertNotIn("names are missing", self.report())
        Path("empty").mkdir()
        self.assertIn("kernel32.dll does not match", self.report("empty"))


class Servers(ServerCases, WindowsCase):
    def test_ctrl_c_ends_a_download(self):
        server = self.serve(held(self.pdb))
        run = wine.Run(wine.Machine(self), ("report", "app.dmp", "--symbols", server.url), {})
        run.env.update(self.env())
        run.start()
        support.wait_until(self.cache.exists, "the download to start")
        run.order("ctrl-c")
        self.assertNotIn("timed out", run.finish(None).stdout + run.stderr)
        self.assertEqual((files_in(self.cache), server.requests), ([], [f"/{self.key}"]))


if __name__ == "__main__":
    support.main()
