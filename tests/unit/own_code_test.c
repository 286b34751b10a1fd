/* Whose code a frame is, and how its name is shortened. */
#include "decode/stacks/function_name.h"
#include "decode/stacks/library.h"
#include "decode/support/text.h"
#include "tests/support/check.h"

static void assert_shortened(const char *const names[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *name = text_duplicate(names[i][0]);
        function_name_shorten(name);
        assert_string_equal(name, names[i][1] ? names[i][1] : names[i][0]);
        free(name);
    }
}

TEST(a_c_plus_plus_name_is_shortened_without_losing_its_own)
{
    static const char *const names[][2] = {
        {"std::vector<std::pair<int, void (*)(int)> >::resize(unsigned long)",
         "std::vector<>::resize()"},
        {"(anonymous namespace)::load(char const*) const", "(anonymous namespace)::load() const"},
        {"Key::operator<(Key const&)", "Key::operator<()"},
        {"Box<int>::operator->() const", "Box<>::operator->() const"},
        {"Set<int>::operator()(std::pair<int, int>)", "Set<>::operator()()"},
        {"Map::operator[](int)", "Map::operator[]()"},
        {"run<&Key::operator>>(int)>(int)", "run<>()"},
        {"std::operator<< <char>(Out&)", "std::operator<< <>()"},
        {"apply_operator<int>(int)", "apply_operator<>()"},
        {"title[abi:cxx11](int)", "title[abi:cxx11]()"},
        {"decltype ({parm#1}->size()) count<Rows*>(Rows*)", "decltype () count<>()"},
        {"Cache::put(std::map<int, std::ve", "Cache::put"},
        {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda()#1}::operator()() const"},
        {"main()::<lambda(int)>", "main()::<lambda()>"},
        {"`main'::`2'::<lambda_1>::operator()"},
    };
    assert_shortened(names, COUNT_OF(names));
}

TEST(a_rust_name_keeps_its_type_its_trait_and_its_closures)
{
    static const char *const names[][2] = {
        {"<alloc::vec::Vec<T,A> as core::iter::traits::collect::Extend<&T>>::extend",
         "<alloc::vec::Vec<> as Extend<>>::extend"},
        {"<app::Journal>::append", "app::Journal::append"},
        {"<app::Table<fn(u8) -> u8>>::insert::<alloc::string::String>::{closure#0}",
         "app::Table<>::insert::{closure#0}"},
        {"app::row::<impl core::fmt::Display for app::Row<T>>::fmt",
         "app::row::<impl Display for app::Row<>>::fmt"},
        {"app::main::{{closure}}"},
        {"<[u8]>::to_vec"},
        {"<dyn app::Shape>::area"},
        {"app::sum::<u8>"},
        {"<app::Row as core::conv", "<app::Row as conv"},
    };
    assert_shortened(names, COUNT_OF(names));
}

TEST(a_jit_name_stays_readable)
{
    static const char *const names[][2] = {
        {"JS:*<anonymous> server.js:12:3"},
        {"py::serve.<locals>.reply:app.py"},
        {"App.Program+<>c.<Main>b__0_0"},
        {"App.Cache+<Fill>d__1.MoveNext"},
        {"java.util.HashMap::<init>"},
        {"main.(*Server).Serve"},
        {"App.Cache.Add(System.String)", "App.Cache.Add()"},
    };
    assert_shortened(names, COUNT_OF(names));
}

TEST(the_source_of_a_language_s_library_is_known_by_its_path)
{
    static const char *const libraries[] = {
        "/usr/include/c++/12/bits/stl_vector.h",
        "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/tuple",
        "/usr/include/x86_64-linux-gnu/c++/12/bits/gthr-default.h",
        "/usr/lib/llvm-14/bin/../include/c++/v1/vector",
        "../../../../src/libstdc++-v3/libsupc++/new_op.cc",
        ("C:\\Program Files\\Microsoft Visual Studio\\2022\\Community\\VC\\Tools\\MSVC\\14.31.31103"
         "\\include\\xmemory"),
        "D:\\a\\_work\\1\\s\\src\\vctools\\crt\\vcstartup\\src\\startup\\exe_common.inl",
        "minkernel\\crts\\ucrt\\src\\appcrt\\heap\\malloc_base.cpp",
        "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/alloc/src/vec/mod.rs",
        "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860\\library\\core\\src\\ptr\\mod.rs",
        "/usr/src/rustc-1.63.0/library/std/src/rt.rs",
        "/opt/toolchain/lib/rustlib/src/rust/library/alloc/src/boxed.rs",
        "/rust/deps/hashbrown-0.15.2/src/raw/mod.rs",
        "library/std/src/thread/mod.rs",
    };
    static const char *const programs[] = {
        "",
        "/srv/c++/12/main.cpp",
        "/srv/app/include/c++/wrapper.h",
        "/srv/app/library/core/src/lib.rs",
        "/srv/rustc/src/main.rs",
        "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/compiler/rustc_span/src/lib.rs",
        "/opt/cargo/registry/src/index/serde-1.0.0/src/lib.rs",
    };
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (!library_holds_source(libraries[i]))
            fail_msg("%s is a library's", libraries[i]);
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (library_holds_source(programs[i]))
            fail_msg("%s is a program's", programs[i]);
}

static void assert_role(enum code_role role, const char *file, bool has_library_source,
                        const char *const *functions)
{
    for (; *functions; functions++) {
        enum code_role found =
            library_role_of((struct code_origin){*functions, "app", file, has_library_source});
        if (found != role)
            fail_msg("%s has role %d, and not %d", *functions, found, role);
    }
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(without_source_a_library_is_known_by_its_names)
{
    assert_role(ROLE_LIBRARY, "", false,
                NAMES("void std::vector<app::Row>::_M_realloc_insert<app::Row>(app::Row&&)",
                      "std::__1::basic_string<char>::append(char const*)",
                      "decltype (f()) std::invoke<app::F>(app::F&&)",
                      "std::basic_ostream<char>& std::operator<< <char>(app::Out&)",
                      "alloc::raw_vec::finish_grow", "core::ptr::drop_in_place::<app::Row>",
                      "hashbrown::raw::RawTable<T,A>::reserve_rehash",
                      "<alloc::vec::Vec<app::Row> as core::clone::Clone>::clone",
                      "<T as alloc::string::ToString>::to_string",
                      "<alloc::raw_vec::RawVec<app::Row>>::grow_one", "<[app::Row]>::to_vec",
                      "<u8 as <[_]>::to_vec_in::ConvertVec>::to_vec::<alloc::alloc::Global>"));
    assert_role(ROLE_ALLOCATOR, "", false,
                NAMES("operator new(unsigned long)", "__rust_alloc", "__rustc::__rdl_alloc",
                      "<app::Counting as core::alloc::global::GlobalAlloc>::alloc"));
    assert_role(ROLE_RUNNER, "", false,
                NAMES("std::thread::_State_impl<std::tuple<main::{lambda()#1}> >::_M_run()",
                      "std::sys::backtrace::__rust_begin_short_backtrace"));
    assert_role(ROLE_LIBRARY, "vector.tcc", false, NAMES("std::vector<int>::resize(unsigned)"));
    assert_int_equal(library_role_of((struct code_origin){"", "libstdc++.so.6", "", false}),
                     ROLE_LIBRARY);
    assert_int_equal(
        library_role_of((struct code_origin){"strdup", "libc.so.6", "strdup.c", false}),
        ROLE_SYSTEM);
}

TEST(a_program_s_code_is_never_taken_for_a_library_s)
{
    assert_role(ROLE_OWN, "", false,
                NAMES("", "stdx::pool::grow", "core_graphics::image::load", "allocator::fill",
                      "core::Engine::start", "core::net::connect(int)", "alloc::arena::grow(int)",
                      "std::string app::parse(std::string)", "std::string title<int>(int)",
                      "std::string (anonymous namespace)::title<int>(int)",
                      "app::Name::operator std::string() const",
                      "std::hash<app::Key>::operator()(app::Key const&) const",
                      "main::{lambda()#1}::operator()() const",
                      "<app::Row as core::fmt::Display>::fmt",
                      "<&mut app::Row as core::ops::arith::Add>::add",
                      "<alloc::vec::Vec<T> as app::Encode>::encode",
                      "<alloc::string::String as core::convert::From<app::Row>>::from",
                      "app::<impl core::convert::From<app::Row> for alloc::string::String>::from",
                      "<app::Journal>::append", "<Main>$", "<anonymous>"));
    assert_role(ROLE_OWN, "net.h", false, NAMES("core::net::connect"));
    assert_role(ROLE_OWN, "row.cpp", false, NAMES("std::swap<app::Row>"));
    assert_role(ROLE_OWN, "macros.rs", true, NAMES("app::Journal::append", "main"));
}

TEST(a_library_s_source_decides_where_the_name_does_not)
{
    assert_role(ROLE_LIBRARY, "any.h", true,
                NAMES("allocate", "_M_run", "__invoke_impl<void, main()::<lambda()> >",
                      "std::thread::_State_impl<app::Job>::_M_run()",
                      "<app::Rows as core::iter::traits::iterator::Iterator>::collect"));
}

RUN_TESTS(T(a_c_plus_plus_name_is_shortened_without_losing_its_own),
          T(a_rust_name_keeps_its_type_its_trait_and_its_closures), T(a_jit_name_stays_readable),
          T(the_source_of_a_language_s_library_is_known_by_its_path),
          T(without_source_a_library_is_known_by_its_names),
          T(a_program_s_code_is_never_taken_for_a_library_s),
          T(a_library_s_source_decides_where_the_name_does_not))
