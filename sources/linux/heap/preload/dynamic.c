#include "sources/linux/heap/preload/dynamic.h"

#include <gnu/libc-version.h>

enum { OLD_VERSION = 0x8000 };

struct loaded_module dynamic_module_at(const void *address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return (struct loaded_module){0};
    return (struct loaded_module){found.dlfo_link_map->l_addr, found.dlfo_link_map->l_ld,
                                  extent_found(&found)};
}

static uint64_t value_of(const struct loaded_module *module, int64_t tag)
{
    for (const Elf64_Dyn *entry = module->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has relocated these, unless the section is read-only. */
static const void *table_of(const struct loaded_module *module, int64_t tag)
{
    uintptr_t address = value_of(module, tag);
    return (const void *)(address && address < module->bias ? address + module->bias : address);
}

/* Those that name no symbol come first, and are left out. */
const Elf64_Rela *dynamic_relocations(const struct loaded_module *module, bool of_calls,
                                      size_t *count)
{
    const Elf64_Rela *table = table_of(module, of_calls ? DT_JMPREL : DT_RELA);
    size_t all = table ? value_of(module, of_calls ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table : 0;
    size_t first = of_calls ? 0 : MIN(value_of(module, DT_RELACOUNT), all);
    *count = all - first;
    return table ? table + first : NULL;
}

struct hash_table {
    uint32_t bucket_count, first_symbol;
    const uint32_t *buckets, *chains;
};

static struct hash_table open_hash_table(const uint32_t *words)
{
    const uint32_t *buckets = words + 4 + 2 * (size_t)words[2];
    return (struct hash_table){words[0], words[1], buckets, buckets + words[0]};
}

/* One past the chain that begins at this symbol. */
static uint32_t chain_end(struct hash_table table, uint32_t symbol)
{
    while (symbol >= table.first_symbol && !(table.chains[symbol - table.first_symbol] & 1))
        symbol++;
    return symbol + 1;
}

/* GNU's table has no count: the last symbol ends the chain of the highest bucket. */
const Elf64_Sym *dynamic_symbols(const struct loaded_module *module, size_t *count)
{
    const uint32_t *classic = table_of(module, DT_HASH), *gnu = table_of(module, DT_GNU_HASH);
    *count = classic ? classic[1] : 0;
    if (gnu && !classic) {
        struct hash_table table = open_hash_table(gnu);
        uint32_t last = 0;
        for (uint32_t i = 0; i < table.bucket_count; i++)
            last = MAX(last, table.buckets[i]);
        *count = chain_end(table, last);
    }
    return table_of(module, DT_SYMTAB);
}

static bool is_same(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    return *one == *other;
}

const Elf64_Sym *dynamic_function(const struct loaded_module *module, const char *name)
{
    const uint32_t *gnu = table_of(module, DT_GNU_HASH);
    const Elf64_Sym *symbols = table_of(module, DT_SYMTAB);
    const Elf64_Versym *versions = table_of(module, DT_VERSYM);
    const char *names = table_of(module, DT_STRTAB);
    size_t at = 0, end;
    if (gnu) {
        struct hash_table table = open_hash_table(gnu);
        uint32_t hash = 5381;
        for (const char *letter = name; *letter; letter++)
            hash = hash * 33 + (uint8_t)*letter;
        at = table.buckets[hash % table.bucket_count];
        end = chain_end(table, (uint32_t)at);
    } else {
        dynamic_symbols(module, &end);
    }
    for (; at < end; at++) {
        int type = ELF64_ST_TYPE(symbols[at].st_info);
        if (symbols[at].st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC) &&
            !(versions && versions[at] & OLD_VERSION) && is_same(names + symbols[at].st_name, name))
            return &symbols[at];
    }
    return NULL;
}

/* The library is linked so that these slots stay writable. */
void dynamic_bind_to_libc(void)
{
    struct loaded_module own = dynamic_module_at(&setup),
                         libc = dynamic_module_at(gnu_get_libc_version());
    const Elf64_Sym *symbols = table_of(&own, DT_SYMTAB);
    const char *names = table_of(&own, DT_STRTAB);
    for (int of_calls = 0; of_calls < 2; of_calls++) {
        size_t count;
        const Elf64_Rela *slots = dynamic_relocations(&own, of_calls, &count);
        for (size_t i = 0; i < count; i++) {
            const Elf64_Sym *wanted = &symbols[ELF64_R_SYM(slots[i].r_info)];
            const Elf64_Sym *found = wanted->st_shndx == SHN_UNDEF
                                         ? dynamic_function(&libc, names + wanted->st_name)
                                         : NULL;
            if (!found)
                continue;
            uintptr_t address = libc.bias + found->st_value;
            if (ELF64_ST_TYPE(found->st_info) == STT_GNU_IFUNC)
                address = ((uintptr_t(*)(void))address)();
            *(uintptr_t *)(own.bias + slots[i].r_offset) = address;
        }
    }
    __asm__ volatile("" ::: "memory");
}
