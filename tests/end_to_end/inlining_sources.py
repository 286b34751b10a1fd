"""Makes up C and C++ that an optimiser inlines deeply, and that needs no library."""
import random

C_HEADER = """\
extern volatile unsigned sink;
unsigned outside(unsigned value);

static inline unsigned rotate(unsigned value, unsigned by)
{
    return value << (by & 31) | value >> (-by & 31);
}

static inline __attribute__((always_inline)) unsigned mix(unsigned a, unsigned b)
{
    sink = a;
    if (a & 64)
        b = outside(b);
    return rotate(a, b) ^ sink;
}
"""

CPP_HEADER = """\
extern "C" {
#include "mix.h"
}
#define INLINE inline __attribute__((always_inline))

namespace store {
namespace detail {
INLINE unsigned clamp(unsigned value, unsigned limit)
{
    sink = limit;
    return value < limit ? value : outside(limit);
}
}

template <typename T, int N> class Ring {
    T items[N];
    unsigned next = 0;

public:
    INLINE Ring()
    {
        sink = N;
    }
    INLINE ~Ring()
    {
        sink = next;
    }
    INLINE T &operator[](unsigned index)
    {
        return items[detail::clamp(index, N) % N];
    }
    template <typename F> INLINE void fill(unsigned count, F make)
    {
        while (next < count)
            (*this)[next++] = make(sink);
    }
};

union Word {
    unsigned whole;
    INLINE unsigned stirred() const
    {
        return mix(whole, sink);
    }
};
}
"""

SHARED = """\
volatile unsigned sink;
unsigned outside(unsigned value)
{
    return value * sink;
}
"""


def _statements(pick, callees, count):
    forms = ("    a += {call}(a, b + {n});", "    if (a & {n})\n        b ^= {call}(b, a);",
             "    while (sink > {n})\n        a = {call}(a, sink);", "    sink = a * {n} + b;",
             "    if (__builtin_expect(b == {n}, 0))\n        return {call}(b, b);")
    return "".join(pick.choice(forms).format(call=pick.choice(callees), n=pick.randrange(1, 999))
                   + "\n" for _ in range(count))


def _helpers(pick, prefix):
    """Four levels of functions, each of which calls those before it."""
    names, text = ["mix", "rotate"], ""
    for level in range(4):
        text += (f"static inline __attribute__((always_inline))\n"
                 f"unsigned {prefix}_helper{level}(unsigned a, unsigned b)\n"
                 f"{{\n{_statements(pick, names[-2:], 2)}    return a ^ b;\n}}\n\n")
        names.append(f"{prefix}_helper{level}")
    return names, text


def c_file(prefix, function_count):
    """Every third function is static, and is called by the next."""
    pick = random.Random(prefix)
    callees, text = _helpers(pick, prefix)
    for i in range(function_count):
        result = f"{prefix}_{i - 1}(a, b)" if i % 3 == 1 else "a + b"
        text += (f"{'static ' if i % 3 == 0 else ''}__attribute__((noinline))\n"
                 f"unsigned {prefix}_{i}(unsigned a, unsigned b)\n"
                 f"{{\n{_statements(pick, callees, 4)}    return {result};\n}}\n\n")
    return f'#include "mix.h"\n\n{text}'


def cpp_file(prefix, function_count):
    pick = random.Random(prefix)
    callees, text = _helpers(pick, prefix)
    for i in range(function_count):
        text += (f"struct Job{i} {{\n    unsigned run(unsigned a, unsigned b);\n}};\n\n"
                 f"unsigned Job{i}::run(unsigned a, unsigned b)\n{{\n"
                 f"    store::Ring<{pick.choice(('short', 'unsigned'))}, {i + 2}> ring;\n"
                 f"    ring.fill(a, [b](unsigned seed) {{\n"
                 f"        return {pick.choice(callees[:3])}(seed, b);\n    }});\n"
                 f"{_statements(pick, callees, 2)}"
                 f"    return store::Word{{(unsigned)ring[b]}}.stirred();\n}}\n\n")
    return f'#include "ring.h"\n\nnamespace {prefix} {{\n{text}}}\n'


def sources(file_count, function_count):
    """For windows_programs.build: that many files in each language, with that many functions."""
    files = {"mix.h": C_HEADER, "ring.h": CPP_HEADER, "shared.c": SHARED}
    for i in range(file_count):
        files[f"plain{i}.c"] = c_file(f"plain{i}", function_count)
        files[f"classes{i}.cpp"] = cpp_file(f"classes{i}", function_count)
    return files
