#include "tests/support/check.h"

#include "decode/perf/jit_map.h"
#include "decode/support/text.h"

#include <stdio.h>

TEST(names_lose_their_folders_and_marks)
{
    static const char *const names[][3] = {
        {"JS:*leak /home/ann/app/leak.js:7:21", "leak", "leak.js:7"},
        {"LazyCompile:~get size /home/ann/my app/a b.js:12", "get size", "a b.js:12"},
        {"JS:^ file:///home/ann/app.mjs?token=a:1:1", "(anonymous)", "app.mjs:1"},
        {"JS:~listOnTimeout node:internal/timers:524:25", "listOnTimeout", "node:timers:524"},
        {"JS:*emit node:events:465:44", "emit", "node:events:465"},
        {"JS:~made :1:10", "made", ""},
        {"Script:~ /home/ann/app/leak.js:1:1", "(anonymous)", "leak.js:1"},
        {"Builtin:JSEntry", "Builtin:JSEntry", ""},
        {"py::Cache.add:/home/ann/cache.py", "Cache.add", "cache.py"},
        {"py::<module>:src/ann/main.py", "<module>", "main.py"},
        {"void Leak.keep(int, java.lang.String)", "void Leak.keep(int, java.lang.String)", ""},
        {"Ljava/lang/String;::hashCode", "Ljava/lang/String;::hashCode", ""},
        {"void Leak$$Lambda$1/0x0008.run()", "void Leak$$Lambda$1/0x0008.run()", ""},
        {"$lists:map/2", "$lists:map/2", ""},
        {"[JIT] block in go@/home/ann/my app/go.rb:3", "[JIT] block in go@go.rb:3", ""},
        {"TRACE_1::ann/game/main.lua:30", "TRACE_1::main.lua:30", ""},
        {"run ../ann/tool", "run tool", ""},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char line[JIT_MAP_LINE_BYTES];
        struct jit_entry entry;
        snprintf(line, sizeof line, "7f00 2a %s", names[i][0]);
        assert_true(jit_map_read_line(line, &entry));
        assert_string_equal(entry.function, names[i][1]);
        if (entry.line)
            text_append(entry.source, sizeof entry.source, ":%u", (unsigned)entry.line);
        assert_string_equal(entry.source, names[i][2]);
    }
}

TEST(numbers_may_have_a_prefix)
{
    struct jit_entry entry;
    assert_true(jit_map_read_line("0x00007f0000001000 0x0000000000000020 Interpreter", &entry));
    assert_int_equal(entry.range.from, 0x7f0000001000);
    assert_int_equal(entry.range.to, 0x7f0000001020);
}

TEST(a_line_that_names_nothing_is_refused)
{
    static const char *const lines[] = {
        "",         "7f00",      "7f00 20",  "7f00 20 ",
        "7f00 0 a", "7f00 -1 a", "7g00 2 a", "ffffffffffffffff 2 a"};
    struct jit_entry entry;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_false(jit_map_read_line(lines[i], &entry));
}

RUN_TESTS(T(names_lose_their_folders_and_marks), T(numbers_may_have_a_prefix),
          T(a_line_that_names_nothing_is_refused))
