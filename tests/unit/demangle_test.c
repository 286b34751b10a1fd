/* Readable names. In these tables, NULL means that a name stays as it is. */
#include "tests/support/check.h"

#include "decode/image/demangle.h"
#include "decode/support/bytes.h"

struct example {
    const char *mangled, *readable;
};

static void assert_demangles(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        char *readable = demangle(example->mangled);
        assert_string_equal(readable ? readable : "(stays)",
                            example->readable ? example->readable : "(stays)");
        free(readable);
    }
}

#define ASSERT_DEMANGLES(...)                                                                      \
    const struct example examples[] = {__VA_ARGS__};                                               \
    assert_demangles(examples, COUNT_OF(examples))

TEST(cpp_names)
{
    ASSERT_DEMANGLES({"_ZN4shop4Cart3addEi", "shop::Cart::add(int)"},
                     {"__ZN4shop4Cart3addEi", "shop::Cart::add(int)"},
                     {"_Z3addi.cold", "add(int) [clone .cold]"},
                     {"_Z3addi.isra.0.part.1", "add(int) [clone .isra.0] [clone .part.1]"},
                     {"_Z3addIJicEEvDpOT_", "void add<int, char>(int&&, char&&)"},
                     {"_ZN4shop", NULL}, {"_Z", NULL}, {"i", NULL}, {"main", NULL}, {"", NULL});
}

TEST(rust_names)
{
    ASSERT_DEMANGLES(
        {"_ZN4shop4cart3add17h0123456789abcdefE", "shop::cart::add"},
        {"_ZN4shop13Cart$LT$T$GT$3add17h0123456789abcdefE.llvm.42", "shop::Cart<T>::add"},
        {"_RNvNtCs1234abcd_4shop4cart3add", "shop::cart::add"},
        {"_RINvCsFGabcd_4shop3addmE.llvm.42", "shop::add::<u32>"},
        {"_RINvC4shop3addFG_RL0_hEuE", "shop::add::<for<'a> fn(&'a u8)>"}, {"_RNvC4shop", NULL},
        {"_Reset", NULL});
}

TEST(marks_of_linkers_and_calling_conventions)
{
    ASSERT_DEMANGLES(
        {"_Znwm@plt", "operator new(unsigned long)@plt"}, {"malloc@plt", NULL},
        {"_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)"}, {"memcpy@GLIBC_2.2.5", "memcpy"},
        {"parse.llvm.123", "parse"}, {"_Z3addi.llvm.123", "add(int)"}, {"parse.part.0", NULL},
        {"_Sleep@4", "Sleep"}, {"Sleep@4", "Sleep"}, {"@fast@8", "fast"},
        {"_vector@@16", "_vector"}, {"__Z3addi@4", "add(int)"}, {"_Z3addi@4", "add(int)"},
        {"_ZwClose@4", "ZwClose"}, {"__real@40000000", NULL}, {"@plt", NULL},
        {"JS:*run /app/@scope/a.js:1", NULL});
}

TEST(microsofts_names)
{
    ASSERT_DEMANGLES(
        {"?add@?$Cart@HD@shop@@QEAAXH@Z", "shop::Cart<int,char>::add"},
        {"??0?$Cart@H@@QAE@XZ", "Cart<int>::Cart<int>"}, {"??1Cart@@UEAA@XZ", "Cart::~Cart"},
        {"??2@YAPEAX_K@Z", "operator new"}, {"??BCart@@QEBAPEBDXZ", "Cart::operator char const *"},
        {"??_GCart@@UEAAPEAXI@Z", "Cart::`scalar deleting destructor'"},
        {"??_7Cart@@6BBase@@@", "Cart::`vftable'"},
        {"?add@Cart@@W7EAAXXZ", "[thunk]:Cart::add`adjustor{8}'"},
        {"?add@Cart@@$4PPPPPPPM@A@EAAXXZ", "[thunk]:Cart::add`vtordisp{-4,0}'"},
        {"??_9Cart@@$B7AA", "[thunk]:Cart::`vcall'{8,{flat}}"},
        {"?add@?A0x1b2c3d4e@@YAXUItem@1@@Z", "`anonymous namespace'::add"},
        {"??R<lambda_1>@?1??main@@YAHXZ@QEBA@XZ", "`main'::`2'::<lambda_1>::operator()"},
        {"??R<lambda_0>@?0??main@@9@QEBA?A?<auto>@@XZ", "`main'::`1'::<lambda_0>::operator()"},
        {"??__Ecart@shop@@YAXXZ", "shop::`dynamic initializer for 'cart''"},
        {"??__F?all@Cart@@2HA@@YAXXZ", "`dynamic atexit destructor for 'Cart::all''"},
        {"??$add@U?$pair@$$CBHW4Kind@@@@@@YAXXZ", "add<pair<int const ,enum Kind> >"},
        {"??$add@P6AHH@ZAEAY02$$CBD$0?4@@YAXXZ", "add<int (__cdecl*)(int),char const (&)[3],-5>"},
        {"?add@@YAXH@Zx", NULL}, {"?add@@YAXH", NULL}, {"?add@5@YAXXZ", NULL}, {"?", NULL},
        {"??0@QAE@XZ", NULL}, {"??@0123456789abcdef0123456789abcdef@", NULL});
}

static char *demangle_and_free(struct bytes *name)
{
    char *readable = demangle((const char *)name->items);
    ARRAY_FREE(name);
    return readable;
}

static void repeat(struct bytes *name, const char *text, int times)
{
    while (times-- > 0)
        bytes_printf(name, "%s", text);
}

/* A C++ type in which each level has the one below twice. `pair` is the first substitution. */
static void put_doubling_type(struct bytes *name)
{
    enum { LEVELS = 35 };
    bytes_printf(name, "4pairI");
    repeat(name, "S_I", LEVELS);
    bytes_printf(name, "iiE");
    for (int level = 0; level < LEVELS; level++)
        bytes_printf(name, "S%c_E", level < 10 ? '0' + level : 'A' + level - 10);
}

static void assert_is_cut(char *readable)
{
    assert_non_null(readable);
    assert_int_equal(strlen(readable), DEMANGLED_LIMIT_BYTES);
    assert_string_equal(readable + DEMANGLED_LIMIT_BYTES - 3, "...");
    free(readable);
}

TEST(a_name_that_doubles_is_cut_or_refused)
{
    struct bytes name = {0};
    bytes_printf(&name, "_Z8dispatch"); /* "sp" is a hazard only outside an identifier */
    put_doubling_type(&name);
    assert_is_cut(demangle_and_free(&name));

    bytes_printf(&name, "_Z1fDp");
    put_doubling_type(&name);
    assert_null(demangle_and_free(&name));

    /* Tuples, each of the next and of a reference to where that starts. */
    bytes_printf(&name, "_RINvC1a1f");
    repeat(&name, "T", 27);
    bytes_printf(&name, "u");
    for (int start = 35; start > 8; start--)
        bytes_printf(&name, "B%c_E", start - 1 < 10 ? '0' + start - 1 : 'a' + start - 11);
    bytes_printf(&name, "E");
    assert_is_cut(demangle_and_free(&name));

    bytes_printf(&name, "?f@");
    repeat(&name, "?$a@V", 40);
    bytes_printf(&name, "b@");
    repeat(&name, "@V1@@", 40);
    bytes_printf(&name, "@YAXXZ");
    assert_null(demangle_and_free(&name));
}

TEST(endless_lifetimes_are_refused)
{
    assert_null(demangle("_RNvC1a1fINvC1a1fFGzzzzzzzzzz_EuE"));
}

TEST(deep_names_are_refused)
{
    static const char *const forms[][3] = {
        {"_Z1f", "P", "i"}, {"_RINvC1a1f", "R", "uE"}, {"?f@@YAX", "PA", "H@Z"},
        {"?", "?$", "f@"},  {"?f@", "?1??f@", "@9"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct bytes name = {0};
        bytes_printf(&name, "%s", forms[i][0]);
        repeat(&name, forms[i][1], 1300);
        bytes_printf(&name, "%s", forms[i][2]);
        assert_null(demangle_and_free(&name));
    }
}

RUN_TESTS(T(cpp_names), T(rust_names), T(marks_of_linkers_and_calling_conventions),
          T(microsofts_names), T(a_name_that_doubles_is_cut_or_refused),
          T(endless_lifetimes_are_refused), T(deep_names_are_refused))
