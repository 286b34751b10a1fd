#include "sources/linux/symbols/elf_symbols.h"

#include "decode/image/image.h"
#include "decode/support/text.h"
#include "sources/files/io.h"
#include "sources/linux/symbols/elf_dynamic.h"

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

static void add_functions(struct elf_symbols *symbols, const struct elf_symbol_table *table,
                          bool is_dynamic)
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
        /* Most functions are not dynamic, so what follows one without a size is anyone's guess. */
        functions_add(&symbols->functions, symbol.st_value - table->base,
                      symbol.st_size == 0 && is_dynamic ? 1 : symbol.st_size,
                      (const char *)plain.items);
    }
    ARRAY_FREE(&plain);
}

static bool add_table(struct elf_symbols *symbols, struct elf_symbol_table table, bool is_dynamic)
{
    if (!table.entries || !table.names || table.names->d_size == 0 ||
        ((const char *)table.names->d_buf)[table.names->d_size - 1] != '\0')
        return false;
    *ARRAY_PUSH(&symbols->tables) = table;
    add_functions(symbols, &table, is_dynamic);
    return true;
}

bool elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file, uint64_t loaded_base)
{
    struct elf_symbol_table table = {.base = file->base};
    size_t count_before = symbols->tables.count;
    bool is_sound = true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        if (header.sh_flags & SHF_EXECINSTR) /* no function reaches past its section */
            functions_add(&symbols->functions, header.sh_addr + header.sh_size - file->base, 0,
                          NULL);
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
            continue;
        table.entries = elf_file_read_section(file, section);
        table.names = elf_file_read_section(file, elf_getscn(file->elf, header.sh_link));
        is_sound &= add_table(symbols, table, header.sh_type == SHT_DYNSYM);
    }
    if (symbols->tables.count == count_before &&
        elf_dynamic_read(file, loaded_base, &table.entries, &table.names))
        is_sound &= add_table(symbols, table, true);
    return is_sound;
}

void elf_symbols_add_image(struct elf_symbols *symbols, struct elf_file *image)
{
    struct image opened = {0};
    struct function_table listed = {0};
    if (image_open(&opened, io_view(&image->descriptor, (uint64_t)image->status.st_size), false,
                   &(struct fault){""}))
        image_list_functions(&opened, 0, &listed);
    ARRAY_EACH (function, &listed.all) {
        const char *name = function_name(&listed, function);
        if (!name || strstr(name, "@plt"))
            functions_add(&symbols->functions, function->address, function->size, name);
    }
    functions_free(&listed);
    image_close(&opened);
}

void elf_symbols_settle(struct elf_symbols *symbols)
{
    functions_settle(&symbols->functions);
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    ARRAY_FREE(&symbols->tables);
    functions_free(&symbols->functions);
}

const char *elf_symbols_at(const struct elf_symbols *symbols, uint64_t offset,
                           struct address_range *extent)
{
    size_t count = ARRAY_UP_TO(&symbols->functions.all, offset);
    const struct image_function *function = count ? &symbols->functions.all.items[count - 1] : NULL;
    if (!function || !function->name || !range_holds(function_range(function), offset))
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
