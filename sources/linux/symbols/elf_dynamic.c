#include "sources/linux/symbols/elf_dynamic.h"

enum { HASH_CHAIN_LIMIT = 4096 };

struct dynamic_tables {
    uint64_t symbols, names, names_bytes, hash, gnu_hash;
};

/* Up to `size` bytes, as far as their segment goes. NULL when the address is in none. */
static Elf_Data *read_at(const struct elf_file *file, uint64_t address, uint64_t size,
                         Elf_Type type)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz)
            return elf_getdata_rawchunk(file->elf, (int64_t)(segment.p_offset + offset),
                                        MIN(size, segment.p_filesz - offset), type);
    }
    return NULL;
}

static struct reader read_words(const struct elf_file *file, uint64_t address, uint64_t count)
{
    Elf_Data *data = read_at(file, address, 4 * count, ELF_T_BYTE);
    return data ? reader_of(data->d_buf, data->d_size) : (struct reader){.overrun = true};
}

static uint64_t linked_address(const struct elf_file *file, uint64_t loaded_base, uint64_t pointer)
{
    return read_at(file, pointer, 1, ELF_T_BYTE) ? pointer : pointer - loaded_base + file->base;
}

static struct dynamic_tables find_tables(const struct elf_file *file, uint64_t loaded_base)
{
    struct dynamic_tables tables = {0};
    Elf_Data *entries = NULL;
    GElf_Phdr segment;
    GElf_Dyn entry;
    for (int i = 0; !entries && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            entries = read_at(file, segment.p_vaddr, segment.p_filesz, ELF_T_DYN);
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        uint64_t value = entry.d_un.d_val;
        switch (entry.d_tag) {
        case DT_SYMTAB: tables.symbols = linked_address(file, loaded_base, value); break;
        case DT_STRTAB: tables.names = linked_address(file, loaded_base, value); break;
        case DT_HASH: tables.hash = linked_address(file, loaded_base, value); break;
        case DT_GNU_HASH: tables.gnu_hash = linked_address(file, loaded_base, value); break;
        case DT_STRSZ: tables.names_bytes = value; break;
        default: break;
        }
    }
    return tables;
}

/* The last symbol ends the chain that starts last. The end of a chain has its low bit set. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, uint64_t address)
{
    struct reader header = read_words(file, address, 3);
    uint64_t bucket_count = read_u32(&header), first = read_u32(&header), last = 0;
    address += 16 + gelf_fsize(file->elf, ELF_T_ADDR, read_u32(&header), EV_CURRENT);
    for (struct reader buckets = read_words(file, address, bucket_count); buckets.left > 0;) {
        uint64_t start = read_u32(&buckets);
        last = MAX(last, start);
    }
    if (last < first)
        return 0;
    address += 4 * (bucket_count + last - first);
    for (struct reader chain = read_words(file, address, HASH_CHAIN_LIMIT); chain.left > 0; last++)
        if (read_u32(&chain) & 1)
            return last + 1;
    return 0;
}

static uint64_t count_by_hash(const struct elf_file *file, uint64_t address)
{
    struct reader header = read_words(file, address, 2);
    read_skip(&header, 4);
    return read_u32(&header);
}

bool elf_dynamic_read(const struct elf_file *file, uint64_t loaded_base, Elf_Data **entries,
                      Elf_Data **names)
{
    struct dynamic_tables tables = find_tables(file, loaded_base);
    uint64_t count = tables.hash       ? count_by_hash(file, tables.hash)
                     : tables.gnu_hash ? count_by_gnu_hash(file, tables.gnu_hash)
                                       : 0;
    if (count == 0 || !tables.symbols || !tables.names)
        return false;
    *entries = read_at(file, tables.symbols, gelf_fsize(file->elf, ELF_T_SYM, count, EV_CURRENT),
                       ELF_T_SYM);
    *names = read_at(file, tables.names, tables.names_bytes, ELF_T_BYTE);
    return *entries && *names;
}
