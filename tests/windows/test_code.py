"""Names in live captures: libraries and drivers that replace others, and .NET's methods."""
import shutil
import subprocess

import wine
import support
from etw_lines import (DOTNET, FIRST_RUNDOWN, LOAD, RUNDOWN, UNLOAD, dpcs, image, leak,
                       managed_module, method, process_image)
from test_etl_symbols import COMPILED, DRIVER, LIBRARY, build, leaks, timers
from test_heaps import OPENING


class LiveCode(support.Case):
    def start_sleeper(self, program=wine.SLEEPER):
        process = self.start("wine", program, 200000, stdout=subprocess.PIPE)
        return int(process.stdout.readline().split()[1])

    def test_heap_stacks_have_the_libraries_and_methods_of_their_time(self):
        pid = self.start_sleeper()
        old, new = build("built/old.dll", "OldLeak"), build("built/new.dll", "NewLeak")
        frame = LIBRARY + old.rva("OldLeak") + 2
        machine = wine.Machine(self, "".join([
            OPENING, managed_module(f"at 299s pid {pid}", RUNDOWN, 153, "App.dll"),
            method(f"at 299s pid {pid}", RUNDOWN, 143, COMPILED, "App.Main"),
            process_image("at 1s", True, pid, LIBRARY, old), leak(1001, 100, frame, COMPILED + 9),
            process_image("at 1.1s", False, pid, LIBRARY, old),
            process_image("at 1.2s", True, pid, LIBRARY, new), leak(1201, 200, frame),
            process_image("at 1.3s", True, pid + 4, LIBRARY, old),
            method(f"at 2s pid {pid}", DOTNET, 143, COMPILED + 256, "App.Work"),
            method(f"at 2s pid {pid + 4}", DOTNET, 143, COMPILED + 256, "Other.Work"),
            leak(2001, 300, wine.leak_site(), frame, COMPILED + 265)]))
        found = machine.report("--collect", "heap", "--pid", pid, "-d", "3s", "--symbols", "built")
        self.assertEqual(leaks(found), {100: ["OldLeak", "App.Main"], 200: ["NewLeak"],
                                        300: ["leak_site", "NewLeak", "App.Work"]})
        self.assertEqual(found["warnings"], [])

    def test_a_program_that_was_replaced_on_the_disk_is_not_believed(self):
        program = self.folder / "app.exe"
        shutil.copy(wine.SLEEPER, program)
        pid = self.start_sleeper(program)
        other = bytearray(program.read_bytes().replace(b"leak_site", b"innocence"))
        other[int.from_bytes(other[60:64], "little") + 8] ^= 1  # in its time stamp
        program.unlink()
        program.write_bytes(other)
        machine = wine.Machine(self, OPENING + leak(500, 100, wine.leak_site()))
        found = machine.report("--collect", "heap", "--pid", pid, "-d", "1s")
        self.assertRegex(leaks(found)[100][0], r"^app\.exe\+0x")

    def test_a_driver_that_lies_where_another_lay_gets_its_own_names(self):
        disk, net = build("built/disk.sys", "DiskTimer"), build("built/net.sys", "NetTimer")
        machine = wine.Machine(self, "".join([
            "cpus 2\nlength 300s\nstate C1 1 1us 2us 1000\n",
            "cpu 0 every 100ms until 300s sleep 90ms 0\n",
            image("at 0s", FIRST_RUNDOWN, 0, DRIVER, disk),
            dpcs(0, 4, DRIVER + disk.rva("DiskTimer")),
            image("at 1s", UNLOAD, 0, DRIVER, disk), image("at 1.0001s", LOAD, 4, DRIVER, net)]))
        self.assertEqual(timers(machine.report("-d", "3s", "--symbols", "built")),
                         [("disk.sys", "DiskTimer", "disk.c:1", 100),
                          ("net.sys", "NetTimer", "net.c:1", 200)])


if __name__ == "__main__":
    support.main()
