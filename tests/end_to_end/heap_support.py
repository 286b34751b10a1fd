"""What the tests of memory growth and heap tracing share."""
import support

KIB, MIB = 1024, 1024 * 1024
EXACT = ("--collect", "heap", "--heap-sample", "0")
FAMILY = {"malloc": 1001, "calloc": 1002, "seed": 0, "realloc": 1000003, "reallocarray": 1004,
          "memalign": 1005, "posix_memalign": 1006, "aligned_alloc": 1008, "valloc": 1009,
          "strdup": 13}
NOBODY = 65534


def traced(result):
    return [process for process in result["heap"]["processes"] if process["tracing"]]


def held(process, function):
    return sum(stack["outstanding_bytes"] for stack in process["stacks"]
               if function in stack["frames"])


def callers(process):
    return [stack["frames"][0] for stack in process["stacks"]]


class HeapCase(support.Case):
    def assert_leak_first(self, process):
        self.assertEqual(process["tracing"]["state"], "tracing")
        leak = process["stacks"][0]
        self.assertEqual(leak["frames"][:3], ["parse_header", "handle_request", "main"])
        self.assertRegex(leak["lines"][0], r"^leaky\.c:\d+$")
        self.assertTrue(20 * KIB < leak["growth_bytes_per_s"] < 400 * KIB, leak)

    def assert_warns(self, result, text):
        self.assertIn(text, " ".join(result["warnings"]))
