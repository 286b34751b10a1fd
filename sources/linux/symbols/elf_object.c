#include "sources/linux/symbols/elf_object.h"

/* An address of zero would mean discarded code. */
enum { FIRST_ADDRESS = 4096 };

static bool is_object(const struct elf_file *file, GElf_Ehdr *header)
{
    return gelf_getehdr(file->elf, header) && header->e_type == ET_REL;
}

static void move_symbols(const struct elf_file *file, Elf_Data *symbols)
{
    GElf_Sym symbol;
    GElf_Shdr home;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx >= SHN_LORESERVE ||
            !gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &home))
            continue;
        symbol.st_value += home.sh_addr;
        gelf_update_sym(symbols, i, &symbol);
    }
}

void elf_object_lay_out(struct elf_file *file)
{
    GElf_Shdr header;
    uint64_t next = FIRST_ADDRESS;
    if (!is_object(file, &(GElf_Ehdr){0}))
        return;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        header.sh_addr = header.sh_flags & SHF_ALLOC ? next : 0;
        next += header.sh_flags & SHF_ALLOC ? header.sh_size + 1 : 0; /* so that none touch */
        gelf_update_shdr(section, &header);
    }
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_type == SHT_SYMTAB)
            move_symbols(file, elf_file_read_section(file, section));
}

/* The other kinds serve only variables. */
static size_t hole_bytes(const GElf_Rela *relocation)
{
    uint64_t kind = GELF_R_TYPE(relocation->r_info);
    return kind == R_X86_64_64 ? 8 : kind == R_X86_64_32 ? 4 : 0;
}

static bool fill_holes(Elf_Data *relocations, Elf_Data *symbols, Elf_Data *target)
{
    GElf_Rela relocation;
    GElf_Sym symbol;
    if (!relocations || !target)
        return false;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        size_t size = hole_bytes(&relocation);
        if (!gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) ||
            size > target->d_size || relocation.r_offset > target->d_size - size)
            return false;
        uint64_t value = symbol.st_value + (uint64_t)relocation.r_addend;
        for (size_t byte = 0; byte < size; byte++)
            ((uint8_t *)target->d_buf)[relocation.r_offset + byte] = (uint8_t)(value >> 8 * byte);
    }
    return true;
}

bool elf_object_relocate(struct elf_file *file)
{
    GElf_Ehdr file_header;
    GElf_Shdr header, target_header;
    if (!is_object(file, &file_header))
        return true;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        Elf_Scn *target = elf_getscn(file->elf, header.sh_info);
        if ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
            !gelf_getshdr(target, &target_header) || target_header.sh_flags & SHF_ALLOC ||
            target_header.sh_type == SHT_NOBITS)
            continue;
        if (file_header.e_machine != EM_X86_64 || header.sh_type != SHT_RELA ||
            !fill_holes(elf_file_read_section(file, section),
                        elf_file_read_section(file, elf_getscn(file->elf, header.sh_link)),
                        elf_file_read_section(file, target)))
            return false;
    }
    return true;
}
