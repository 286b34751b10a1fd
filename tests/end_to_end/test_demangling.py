"""Names that real compilers make, against other people's demanglers."""
import re
from pathlib import Path

import support
import windows_programs

CPP = """
template <class... T> struct Box {
    Box() {}
    template <class U> Box(U, U) {}
    ~Box() {}
    static int count;
    int get() const & { return count; }
    template <class U> operator U *() { return nullptr; }
};
template <class... T> int Box<T...>::count;
template <auto V> struct Value {};
template <template <class...> class T> struct Wrap {};
template <class T> void use() { Box<T> box, other(1, 2); box.get(); (void)(char *)box; }

namespace shop::stock {
enum class Kind { one };
union Either { int number; };
struct Left { virtual void left(); virtual ~Left(); int field; };
struct Right { virtual void right(); };
struct Both : Left, Right { void right() override; void plain(); };
struct Shared : virtual Right { Shared(); void right() override; };
void Left::left() {}
Left::~Left() {}
void Both::right() {}
Shared::Shared() {}
void Shared::right() {}
Both both;
int global;
void __stdcall called(Kind, Either *, Either *, const Both &, Both &&, ...) noexcept {}

struct __declspec(dllexport) Number {
#define BINARY(sign) void operator sign(int) {}
    OPERATORS
    void operator,(int) {}
    void operator~() {}
    void operator!() {}
    Number *operator->() { return this; }
    operator bool() const { return true; }
    static void *operator new(decltype(sizeof 0)) { return &global; }
    static void *operator new[](decltype(sizeof 0)) { return &global; }
    static void operator delete(void *) {}
    static void operator delete[](void *) {}
};

template <class... T> void use_all() { (use<T>(), ...); }
void run()
{
    use_all<signed char, char, unsigned char, short, unsigned short, int, unsigned, long,
            unsigned long, long long, unsigned long long, float, double, long double, bool, wchar_t,
            char8_t, char16_t, char32_t, void, decltype(nullptr), Kind, Either, const Both,
            const char *const *, volatile int &, Both &&, int[2][3], const char (&)[5], int(Kind),
            void (*)(Both *, Both *, ...), int Left::*, void (Left::*)(int) const, Box<>,
            Box<Box<Both, Both>, Box<Both, Both>>, Value<0>, Value<-17>, Value<&global>,
            Value<&Both::plain>, Value<&Left::left>, Wrap<Box>>();
}
}
"""
SIGNS = "= >> << == != [] * ++ -- - + & ->* / % < <= > >= () ^ | && || *= += -= /= %= >>= <<= " \
        "&= |= ^= <=>"
CPP = CPP.replace("OPERATORS", " ".join(f"BINARY({sign})" for sign in SIGNS.split()))

RUST = """
pub struct Cart<T>(Vec<T>);
impl<T> Drop for Cart<T> { fn drop(&mut self) { self.0.clear() } }
pub fn fill(count: u32) -> usize { Cart((0..count).map(|n| (n, [n; 2])).collect()).0.len() }
"""


def tool(*words, **options):
    return support.run(command=words, **options).stdout


def filtered(names, *command):
    return tool(*command, input="".join(f"{name}\n" for name in names).encode()).splitlines()


def symbols(path, pattern, *options):
    names = tool("llvm-nm", "--just-symbol-name", *options, path).split()
    return [name for name in names if re.match(pattern, name)]


def demangled(names):
    return filtered(names, support.program("demangle_names"))


def essence(name):
    """Without what a PDB and llvm-undname spell differently."""
    name = name.replace(" dtor'", " destructor'").replace(" ctor ", " constructor ")
    return re.sub(r"\b(class|struct|union|enum) |\[thunk\]:|\s", "", name)


class Demangling(support.Case):
    def test_the_cpp_library(self):
        library = tool("g++", "-print-file-name=libstdc++.so").strip()
        names = symbols(library, "_Z", "--dynamic")
        self.assertGreater(len(names), 3000)
        expected = filtered([name.split("@")[0] for name in names], "c++filt", "--no-verbose")
        self.assertEqual(demangled(names), expected)

    def rust_names(self, *options):
        Path("shop.rs").write_text(RUST)
        tool("rustc", "--crate-type=lib", "--emit=obj", *options, "shop.rs")
        names = symbols("shop.o", "_R|_ZN")
        readable = demangled(names)
        self.assertIn("shop::fill", readable)
        self.assertNotRegex("\n".join(readable), r"(?m)^_[RZ]|\$LT\$|[0-9a-f]{16}")
        return names

    def test_rust_by_default(self):
        self.assertGreater(len(self.rust_names()), 10)

    def test_rust_v0(self):
        names = [name for name in self.rust_names("-Csymbol-mangling-version=v0")
                 if name.startswith("_R")]
        self.assertGreater(len(names), 10)
        self.assertEqual(demangled(names), filtered(names, "llvm-cxxfilt"))

    def test_microsofts_scheme(self):
        Path("shop.cpp").write_text(CPP)
        for machine in ("x64", "x86"):
            made = windows_programs.compile_object("shop.cpp", machine, ("-std=c++20", "-w"))
            names = symbols(made, r"\?")
            readable = dict(zip(names, demangled(names)))
            self.assertEqual([name for name in names if readable[name] == name], [])
            self.assertIn("use<Value<-17> >", readable.values())
            self.assertIn("use<Value<&shop::stock::global> >", readable.values())
            self.assertIn("shop::stock::`dynamic initializer for 'both''", readable.values())
            # llvm-undname gives addresses with their types, and an initialiser's scopes within it.
            names = [name for name in names if not re.search(r"Value@\$[1HM]|\?__[EF]", name)]
            self.assertGreater(len(names), 250)
            for name, whole in zip(names, filtered(names, "llvm-undname")[1::3], strict=True):
                with self.subTest(name):
                    self.assertRegex(essence(whole),
                                     re.escape(essence(readable[name])) + r"(\(|\{for|$)")


if __name__ == "__main__":
    support.main()
