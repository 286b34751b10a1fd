/* The provider of last resort, asked about this very program: its ELF or COFF symbols. */
#include "tests/support/check.h"

#include "decode/image/elf.h"
#include "decode/image/image.h"
#include "decode/support/text.h"
#include "sources/files/io.h"
#include "sources/symbols/provider.h"

#include <zlib.h>

extern const struct symbol_provider image_provider;

struct path {
    char text[4096];
};

int known_variable = 1;

__attribute__((noinline)) static int known_function(int value)
{
    return value * known_variable + 3;
}

static struct path own_path(const char *ending)
{
    struct path path;
    assert_int_equal(uv_exepath(path.text, &(size_t){sizeof path.text}), 0);
    text_append(path.text, sizeof path.text, "%s", ending);
    return path;
}

static void *open_names(struct module module, char *image, char *debug)
{
    struct fault problem = {""};
    void *names = image_provider.open(
        &module, &(struct symbol_files){.image = image, .debug = debug}, &problem);
    assert_string_equal(problem.text, "");
    return names;
}

/* Closes the names. */
static void assert_knows_this_program(void *names)
{
    uint64_t function, variable;
    struct symbol_name name = {0};
    assert_true(image_provider.find_symbol(names, "known_function", &function));
    assert_true(image_provider.find_symbol(names, "known_variable", &variable));
    assert_false(image_provider.find_symbol(names, "known", &(uint64_t){0}));
    assert_int_equal(variable - function, (uintptr_t)&known_variable - (uintptr_t)known_function);

    image_provider.look_up(names, variable, &name);
    assert_int_equal(name.frames.count, 0);
    image_provider.look_up(names, function + 1, &name);
    assert_string_equal(frames_function(&name.frames), "known_function");
    assert_int_equal(name.frames.extent.from, function);
    assert_in_range(name.frames.extent.to, function + 2, function + 512);
    frames_free(&name.frames);
    image_provider.close(names);
}

TEST(names_functions_and_finds_variables)
{
    struct path path = own_path("");
    assert_knows_this_program(open_names((struct module){0}, path.text, NULL));
}

TEST(other_files_are_left_to_others)
{
    assert_null(open_names((struct module){0}, NULL, NULL));
    assert_null(open_names((struct module){0}, "/none/a.so", TESTS_FOLDER "/CMakeLists.txt"));
}

#ifdef _WIN32
#define SYSTEM_TESTS
#else
struct elf_facts {
    struct build_identity identity;
    struct elf_debugging debugging;
    struct image_segment code;
    uint32_t crc;
};

static struct elf_facts facts_of(struct path path)
{
    struct image image;
    struct bytes whole = {0};
    uv_stat_t status;
    uv_file file = io_open_for_reading(path.text);
    assert_int_equal(io_status(file, &status), 0);
    assert_true(image_open(&image, io_view(&file, status.st_size), false, &(struct fault){0}));
    struct elf_facts facts = {image.identity, .debugging = elf_read_debugging(&image)};
    ARRAY_EACH (segment, &image.segments)
        if (segment->is_code)
            facts.code = *segment;
    image_load_file(&image, (struct image_table){0, status.st_size}, &whole);
    facts.crc = (uint32_t)crc32(0, whole.items, (unsigned)whole.count);
    ARRAY_FREE(&whole);
    image_close(&image);
    io_close(file);
    return facts;
}

TEST(a_stripped_program_and_its_debug_file_tell_of_each_other)
{
    struct elf_facts bare = facts_of(own_path(".bare")), debug = facts_of(own_path(".debug"));
    assert_true(bare.identity.build_id_bytes > 0);
    assert_memory_equal(&bare.identity, &debug.identity, sizeof bare.identity);
    assert_false(bare.debugging.has_dwarf || bare.debugging.has_symbol_table);
    assert_true(debug.debugging.has_dwarf && debug.debugging.has_symbol_table);
    assert_string_equal(bare.debugging.link_name, "image_names_test.debug");
    assert_int_equal(bare.debugging.link_crc, debug.crc);
    assert_string_equal(debug.debugging.link_name, "");
}

TEST(a_debug_file_gives_names_with_its_program_or_alone)
{
    struct path bare = own_path(".bare"), debug = own_path(".debug");
    assert_knows_this_program(open_names((struct module){0}, bare.text, debug.text));
    assert_knows_this_program(open_names((struct module){0}, NULL, debug.text));
}

TEST(a_module_may_be_only_the_mapping_of_the_code)
{
    struct path bare = own_path(".bare"), debug = own_path(".debug");
    struct image_segment code = facts_of(bare).code;
    uint64_t lead = code.offset % CODE_PAGE_BYTES, in_whole, in_mapping;
    struct module mapping = {.base = 0x7f0000000000,
                             .size =
                                 (uint64_t)round_up((int64_t)(lead + code.size), CODE_PAGE_BYTES),
                             .file_offset = code.file_offset - lead};
    void *names = open_names((struct module){0}, bare.text, debug.text);
    assert_true(image_provider.find_symbol(names, "known_function", &in_whole));
    image_provider.close(names);
    for (int has_program = 0; has_program < 2; has_program++) {
        names = open_names(mapping, has_program ? bare.text : NULL, debug.text);
        assert_true(image_provider.find_symbol(names, "known_function", &in_mapping));
        assert_int_equal(in_mapping, in_whole - (code.offset - lead));
        assert_knows_this_program(names);
    }
}

#define SYSTEM_TESTS                                                                               \
    T(a_stripped_program_and_its_debug_file_tell_of_each_other),                                   \
        T(a_debug_file_gives_names_with_its_program_or_alone),                                     \
        T(a_module_may_be_only_the_mapping_of_the_code)
#endif

RUN_TESTS(T(names_functions_and_finds_variables), T(other_files_are_left_to_others), SYSTEM_TESTS)
