/* The modules of this very program, against what the loader says of them. */
#include "tests/support/check.h"

#include "decode/support/text.h"
#include "sources/linux/symbols/mapped.h"
#include "sources/symbols/modules.h"
#include "sources/symbols/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

struct wanted {
    uint64_t address;
    struct module module;
    char name[64];
};

static void keep_if_wanted(void *context, const struct module *module)
{
    struct wanted *wanted = context;
    if (!range_holds(module_range(module), wanted->address))
        return;
    assert_null(wanted->module.path);
    wanted->module = module_copy(module);
}

static void assert_named(void *library, const char *function, const char *module_name)
{
    struct wanted wanted = {.address = (uintptr_t)dlsym(library, function)};
    Dl_info loaded;
    assert_true(dladdr(dlsym(library, function), &loaded));
    os_list_modules((uint32_t)getpid(), (struct module_sink){keep_if_wanted, &wanted});
    assert_int_equal(wanted.module.base, (uintptr_t)loaded.dli_fbase);
    assert_true(module_has_build_id(&wanted.module));
    struct symbols *symbols = symbols_open();
    const struct symbol_name *name = symbols_look_up(symbols, &wanted.module, wanted.address);
    assert_contains(function, frames_function(&name->frames));
    assert_string_not_equal(frames_function(&name->frames), "");
    assert_string_equal(name->module, module_name);
    symbols_close(symbols);
    module_free(&wanted.module);
}

TEST(the_vdso_is_a_module_with_names)
{
    assert_named(dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD), "__vdso_getcpu", "[vdso]");
}

TEST(a_memory_file_is_a_module_with_names)
{
    char path[32];
    Dl_info original;
    assert_true(dladdr(dlsym(dlopen("libz.so.1", RTLD_NOW), "zlibVersion"), &original));
    int file = open(original.dli_fname, O_RDONLY), copy = memfd_create("packed", 0);
    assert_true(sendfile(copy, file, NULL, 1 << 30) > 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    assert_named(dlopen(path, RTLD_NOW), "zlibVersion", "memfd:packed");
    close(file);
    close(copy);
}

static void name_if_wanted(void *context, struct address_range range, const char *name)
{
    struct wanted *wanted = context;
    if (range_holds(range, wanted->address))
        text_copy(wanted->name, sizeof wanted->name, name);
}

TEST(a_loaded_image_has_its_file_s_identity_and_its_dynamic_symbols)
{
    void *function = dlsym(dlopen("libz.so.1", RTLD_NOW), "deflateEnd");
    struct wanted wanted = {.address = (uintptr_t)function + 1};
    struct mapped_memory memory;
    struct loaded_image stored;
    Dl_info loaded;
    assert_true(dladdr(function, &loaded));
    int file = open(loaded.dli_fname, O_RDONLY);
    assert_true(mapped_read_file(&stored, &file));
    assert_true(mapped_open_memory(&memory, (uint32_t)getpid(), (uintptr_t)loaded.dli_fbase));
    assert_memory_equal(&memory.image.identity, &stored.identity, sizeof stored.identity);

    struct function_sink sink = {name_if_wanted, &wanted};
    loaded_list_functions(&memory.image, memory.base, 10, sink);
    assert_string_equal(wanted.name, "");
    loaded_list_functions(&memory.image, memory.base, 10000, sink);
    assert_string_equal(wanted.name, "deflateEnd");
    mapped_close_memory(&memory);
    close(file);
}

RUN_TESTS(T(the_vdso_is_a_module_with_names), T(a_memory_file_is_a_module_with_names),
          T(a_loaded_image_has_its_file_s_identity_and_its_dynamic_symbols))
