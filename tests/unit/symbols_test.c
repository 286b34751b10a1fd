/* The symbol service, asked about this very program. */
#include "tests/support/check.h"

#include "decode/fact.h"
#include "sources/symbols/modules.h"
#include "sources/symbols/providers.h"
#include "sources/symbols/symbols.h"
#include "tests/support/capture.h"
#include "views/model/symbols.h"

#include <stdio.h>
#include <uv.h>

#define KEEP_FRAME __attribute__((noinline))
#ifdef _WIN32
#define READS_DWARF false
#else
#include <link.h>
#define READS_DWARF true
#endif

static volatile unsigned call_line;

KEEP_FRAME static uint64_t return_address(void)
{
    __asm__ volatile("" ::: "memory");
    return (uintptr_t)__builtin_return_address(0);
}

static inline __attribute__((always_inline)) uint64_t inlined_helper(void)
{
    return return_address();
}

KEEP_FRAME uint64_t known_caller(bool through_inlined_code)
{
    uint64_t address = through_inlined_code ? inlined_helper() : return_address();
    call_line = __LINE__ - 1;
    return address;
}

static struct code_name name_in(uint32_t pid, uint64_t address)
{
    struct symbols *symbols = symbols_open();
    struct fact_table table = {0};
    struct code_name name;
    symbols_follow(symbols, pid);
    symbols_request(symbols, pid, address - 1);
    take_names(symbols, &table);
    symbol_name_of(&table, pid, address, true, &name);
    fact_table_free(&table);
    symbols_close(symbols);
    return name;
}

TEST(names_a_call_in_a_running_process)
{
    for (int inlined = 0; inlined < 2; inlined++) {
        struct code_name name = name_in((uint32_t)uv_os_getpid(), known_caller(inlined));
        assert_string_equal(name.text, "known_caller");
        assert_contains(name.module, "symbols_test");
        assert_string_equal(name.file, READS_DWARF ? "symbols_test.c" : "");
        assert_int_equal(name.line, READS_DWARF ? call_line : 0);
    }
}

TEST(a_missing_file_still_gives_module_and_offset)
{
    struct symbols *symbols = symbols_open();
    struct fact_table table = {0};
    struct code_name name;
    symbols_add_module(symbols, 7, &(struct module){0x1000, 0x800, .path = "/none/old.so"});
    symbols_add_module(symbols, 7, &(struct module){0x1000, 0x800, .path = "/none/new\n.so"});
    symbols_request(symbols, 7, 0x1234);
    symbols_request(symbols, 7, 0x1800);
    take_names(symbols, &table);
    symbol_name_of(&table, 7, 0x1234, false, &name);
    assert_string_equal(name.text, "new .so+0x234");
    symbol_name_of(&table, 7, 0x1800, false, &name);
    assert_string_equal(name.text, "0x1800");
    fact_table_free(&table);
    symbols_close(symbols);
}

TEST(answers_once_until_the_process_is_forgotten)
{
    struct symbols *symbols = symbols_open();
    const size_t answers[] = {1, 0, 1};
    for (size_t round = 0; round < COUNT_OF(answers); round++) {
        struct fact_table table = {0};
        if (round == 2)
            symbols_forget(symbols, 7);
        symbols_add_module(symbols, 7, &(struct module){0x1000, 0x800, .path = "/none/a.so"});
        symbols_request(symbols, 7, 0x1234);
        take_names(symbols, &table);
        assert_int_equal(table.all.count, answers[round]);
        fact_table_free(&table);
    }
    symbols_close(symbols);
}

static void keep_own_module(void *context, const struct module *module)
{
    struct module *own = context;
    if (range_holds(module_range(module), known_caller(false))) {
        module_free(own);
        *own = module_copy(module);
    }
}

static struct module own_module(void)
{
    struct module own = {0};
    os_list_modules((uint32_t)uv_os_getpid(), (struct module_sink){keep_own_module, &own});
    assert_non_null(own.path);
    return own;
}

TEST(answers_at_once_while_requests_are_under_way)
{
    struct symbols *symbols = symbols_open();
    struct module own = own_module();
    struct fact_table table = {0};
    uint64_t address = known_caller(false) - 1;
    symbols_add_module(symbols, 7, &own);
    symbols_request(symbols, 7, address);
    assert_string_equal(frames_function(&symbols_look_up(symbols, &own, address)->frames),
                        "known_caller");
    assert_false(symbols_find_member(symbols, &own, "no_such_type", NULL, &(uint32_t){0}));
    take_names(symbols, &table);
    struct code_name name;
    symbol_name_of(&table, 7, address, false, &name);
    assert_string_equal(name.text, "known_caller");
    fact_table_free(&table);
    module_free(&own);
    symbols_close(symbols);
}

KEEP_FRAME uint64_t mangled(int count) __asm__("_ZN4shop4Cart3addEi");
KEEP_FRAME uint64_t mangled(int count)
{
    uint64_t address = return_address();
    call_line = (unsigned)count;
    return address;
}

TEST(demangles_cpp_names)
{
    assert_string_equal(name_in((uint32_t)uv_os_getpid(), mangled(1)).text, "shop::Cart::add(int)");
}

static bool opens(const struct module *module)
{
    struct symbol_files files;
    struct fault problem = {""};
    search_files(module, &files, &problem);
    struct symbol_reader reader = providers_open(module, &files, &problem);
    if (reader.provider)
        reader.provider->close(reader.state);
    search_free(&files);
    return reader.provider != NULL;
}

#ifdef _WIN32
TEST(another_build_of_an_image_is_not_used)
{
    struct module own = own_module();
    const uint8_t *image = (const uint8_t *)GetModuleHandleW(NULL);
    own.identity.timestamp = load_u32(image + load_u32(image + 0x3c) + 8);
    assert_true(opens(&own));
    own.identity.timestamp++;
    assert_false(opens(&own));
    module_free(&own);
}

TEST(a_path_without_a_drive_lies_on_that_of_windows)
{
    char path[MAX_PATH];
    assert_true(GetModuleFileNameA(GetModuleHandleW(L"ntdll"), path, sizeof path));
    assert_true(opens(&(struct module){.path = path + strlen("C:")}));
}

#define SYSTEM_TESTS                                                                               \
    T(another_build_of_an_image_is_not_used), T(a_path_without_a_drive_lies_on_that_of_windows)
#else
/* The first object that the loader lists is the program. */
static int read_own_build_id(struct dl_phdr_info *program, size_t size, void *identity)
{
    (void)size;
    for (const ElfW(Phdr) *part = program->dlpi_phdr;
         part < program->dlpi_phdr + program->dlpi_phnum; part++)
        if (part->p_type == PT_NOTE)
            identity_read_elf_notes(
                identity,
                reader_of((const void *)(program->dlpi_addr + part->p_vaddr), part->p_memsz));
    return 1;
}

TEST(another_build_of_an_image_is_not_used)
{
    struct module own = own_module();
    dl_iterate_phdr(read_own_build_id, &own.identity);
    assert_true(module_has_build_id(&own));
    assert_true(opens(&own));
    own.identity.build_id[19] ^= 1;
    assert_false(opens(&own));
    module_free(&own);
}

TEST(names_kernel_functions)
{
    FILE *list = fopen("/proc/kallsyms", "r");
    char line[512];
    uint64_t address = 0;
    while (list && !address && fgets(line, sizeof line, list))
        if (strstr(line, " T schedule\n"))
            address = strtoull(line, NULL, 16);
    if (list)
        fclose(list);
    if (!address) {
        print_message("the kernel hides its addresses from this user\n");
        skip();
    }
    struct code_name name = name_in(0, address + 5);
    assert_string_equal(name.text, "schedule");
    assert_string_equal(name.module, "kernel");
}

#define SYSTEM_TESTS T(another_build_of_an_image_is_not_used), T(names_kernel_functions)
#endif

RUN_TESTS(T(names_a_call_in_a_running_process), T(a_missing_file_still_gives_module_and_offset),
          T(answers_at_once_while_requests_are_under_way),
          T(answers_once_until_the_process_is_forgotten), T(demangles_cpp_names), SYSTEM_TESTS)
