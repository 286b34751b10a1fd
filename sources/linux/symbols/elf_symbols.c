#include "sources/linux/symbols/elf_symbols.h"

#include "decode/image/elf.h"
#include "decode/image/image.h"
#include "decode/image/loaded.h"
#include "decode/image/reach.h"
#include "decode/support/text.h"
#include "sources/files/io.h"

enum { DYNAMIC_SYMBOL_LIMIT = 1 << 20 };

struct dynamic_listing {
    struct function_table *functions;
    uint64_t loaded_base;
};

/* "" for a symbol that has none, or that the file does not define. */
static const char *name_of(const struct elf_symbol_table *table, const GElf_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_name < table->names->d_size
               ? (const char *)table->names->d_buf + symbol->st_name
               : "";
}

const char *elf_symbols_public_name(const char *name)
{
    return text_starts_with(name, "__GI_") ? name + strlen("__GI_") : name;
}

static void add_functions(struct elf_symbols *symbols, const struct elf_symbol_table *table)
{
    struct bytes plain = {0};
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table->entries, i, &symbol); i++) {
        const char *name = elf_symbols_public_name(name_of(table, &symbol));
        int type = GELF_ST_TYPE(symbol.st_info);
        if (!name[0] || (type != STT_FUNC && type != STT_GNU_IFUNC) ||
            symbol.st_value < table->base)
            continue;
        plain.count = 0;
        bytes_put(&plain, name, strcspn(name, "@")); /* without its version */
        bytes_put_u8(&plain, 0);
        functions_add_symbol(&symbols->functions, 0,
                             &(struct image_symbol){symbol.st_size ? SYMBOL_FUNCTION : SYMBOL_ENTRY,
                                                    (const char *)plain.items,
                                                    symbol.st_value - table->base, symbol.st_size});
    }
    ARRAY_FREE(&plain);
}

static bool add_table(struct elf_symbols *symbols, struct elf_symbol_table table)
{
    if (!table.entries || !table.names || table.names->d_size == 0 ||
        ((const char *)table.names->d_buf)[table.names->d_size - 1] != '\0')
        return false;
    *ARRAY_PUSH(&symbols->tables) = table;
    add_functions(symbols, &table);
    return true;
}

static struct file_view view_of(struct elf_file *file)
{
    return io_view(&file->descriptor, (uint64_t)file->status.st_size);
}

static void take_dynamic(void *context, struct address_range range, const char *name)
{
    const struct dynamic_listing *listing = context;
    functions_add(listing->functions, range.from - listing->loaded_base, range.to - range.from,
                  name);
}

/* The loader needs no section headers to find these. */
static void add_dynamic(struct elf_symbols *symbols, struct elf_file *file, uint64_t loaded_base)
{
    struct dynamic_listing listing = {&symbols->functions, loaded_base};
    struct file_view view = view_of(file);
    struct loaded_image image;
    if (loaded_open(&image, &view, true))
        loaded_list_functions(&image, loaded_base, DYNAMIC_SYMBOL_LIMIT,
                              (struct function_sink){take_dynamic, &listing});
}

bool elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file, uint64_t loaded_base)
{
    struct elf_symbol_table table = {.base = file->base};
    size_t count_before = symbols->tables.count;
    bool is_sound = true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        if (header.sh_flags & SHF_EXECINSTR) /* no function reaches past its section */
            functions_add_symbol(&symbols->functions, header.sh_addr + header.sh_size - file->base,
                                 &(struct image_symbol){.kind = SYMBOL_ENTRY});
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
            continue;
        table.entries = elf_file_read_section(file, section);
        table.names = elf_file_read_section(file, elf_getscn(file->elf, header.sh_link));
        is_sound &= add_table(symbols, table);
    }
    if (symbols->tables.count == count_before && !elf_file_find_section(file, ".text", &header))
        add_dynamic(symbols, file, loaded_base);
    return is_sound;
}

static bool has_plt(const struct elf_file *image)
{
    GElf_Shdr header;
    return elf_file_find_section(image, ".plt", &header) ||
           elf_file_find_section(image, ".plt.got", &header);
}

static void take_stub(void *functions, const struct image_symbol *symbol)
{
    if (strstr(symbol->name, "@plt"))
        functions_add_symbol(functions, 0, symbol);
}

void elf_symbols_settle(struct elf_symbols *symbols, struct elf_file *image)
{
    struct function_table *functions = &symbols->functions;
    struct image code = {0};
    if (image->elf && image_open(&code, view_of(image), false, &(struct fault){""})) {
        elf_list_unwinding(&code, 0, functions);
        if (has_plt(image))
            elf_list_symbols(&code, (struct symbol_sink){take_stub, functions});
    }
    functions_settle(functions);
    ARRAY_EACH (function, &functions->all)
        if (function->is_entry_only && function->name)
            function->size = reach_from_entry(&code, function->address, function->size);
    image_close(&code);
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    ARRAY_FREE(&symbols->tables);
    functions_free(&symbols->functions);
}

const char *elf_symbols_at(const struct elf_symbols *symbols, uint64_t offset,
                           struct address_range *extent)
{
    const struct image_function *function = functions_find(&symbols->functions, offset);
    if (!function || !function->name)
        return NULL;
    *extent = function_range(function);
    return function_name(&symbols->functions, function);
}

static bool is_named(const struct elf_symbol_table *table, const GElf_Sym *symbol, const char *name)
{
    const char *own = name_of(table, symbol);
    return GELF_ST_TYPE(symbol->st_info) != STT_TLS && symbol->st_shndx != SHN_ABS && own[0] &&
           text_starts_with(own, name) && strchr("@", own[strlen(name)]);
}

bool elf_symbols_find(const struct elf_symbols *symbols, const char *name, uint64_t *offset)
{
    bool is_found = false, is_ambiguous = false;
    GElf_Sym symbol;
    ARRAY_EACH (table, &symbols->tables) {
        for (int i = 0; gelf_getsym(table->entries, i, &symbol); i++) {
            if (!is_named(table, &symbol, name))
                continue;
            is_ambiguous |= is_found && *offset != symbol.st_value - table->base;
            is_found = true;
            *offset = symbol.st_value - table->base;
            if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
                return true;
        }
    }
    return is_found && !is_ambiguous;
}
