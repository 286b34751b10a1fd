/* The layout is in LLVM's "The PDB DBI (Debug Info) Stream". */
#include "decode/image/pdb/dbi.h"

enum { DBI_STREAM = 3, MACHINE_X86 = 0x14c };

/* Offsets in the header. */
enum {
    AGE = 8,
    GLOBALS_STREAM = 12,
    PUBLICS_STREAM = 16,
    SYMBOL_RECORDS_STREAM = 20,
    COMPILANDS_SIZE = 24,
    CONTRIBUTIONS_SIZE = 28,
    SECTION_MAP_SIZE = 32,
    FILES_SIZE = 36,
    TYPE_SERVERS_SIZE = 40,
    OPTIONAL_STREAMS_SIZE = 48,
    EDIT_AND_CONTINUE_SIZE = 52,
    MACHINE = 58,
    HEADER_BYTES = 64,
};

/* Positions in the list of optional streams. */
enum {
    FPO = 0,
    OMAP_TO_ORIGINAL = 3,
    OMAP_FROM_ORIGINAL = 4,
    SECTIONS = 5,
    FRAME_DATA = 9,
    ORIGINAL_SECTIONS = 10
};

bool pdb_has_dbi(const struct msf *msf)
{
    return msf_whole(msf, DBI_STREAM).size > 0;
}

static struct msf_part optional_stream(const struct msf *msf, struct reader list, unsigned position)
{
    read_skip(&list, position * sizeof(uint16_t));
    uint16_t stream = read_u16(&list);
    return list.overrun ? (struct msf_part){0} : msf_whole(msf, stream);
}

bool pdb_dbi_read(struct msf *msf, struct pdb_dbi *dbi)
{
    uint8_t header[HEADER_BYTES];
    struct msf_part rest = msf_whole(msf, DBI_STREAM);
    if (!msf_read(msf, msf_take(&rest, sizeof header), header, sizeof header) ||
        load_u32(header) != UINT32_MAX)
        return msf_damaged(msf, "its DBI stream");
    *dbi = (struct pdb_dbi){
        .age = load_u32(header + AGE),
        .is_x86 = load_u16(header + MACHINE) == MACHINE_X86,
        .publics = msf_whole(msf, load_u16(header + PUBLICS_STREAM)),
        .globals = msf_whole(msf, load_u16(header + GLOBALS_STREAM)),
        .symbol_records = msf_whole(msf, load_u16(header + SYMBOL_RECORDS_STREAM)),
    };
    dbi->compilands = msf_take(&rest, load_u32(header + COMPILANDS_SIZE));
    dbi->contributions = msf_take(&rest, load_u32(header + CONTRIBUTIONS_SIZE));
    msf_take(&rest, load_u32(header + SECTION_MAP_SIZE));
    msf_take(&rest, load_u32(header + FILES_SIZE));
    msf_take(&rest, load_u32(header + TYPE_SERVERS_SIZE));
    msf_take(&rest, load_u32(header + EDIT_AND_CONTINUE_SIZE));
    struct reader list =
        msf_glimpse(msf, msf_take(&rest, load_u32(header + OPTIONAL_STREAMS_SIZE)));
    dbi->sections = optional_stream(msf, list, SECTIONS);
    dbi->fpo = optional_stream(msf, list, FPO);
    dbi->frame_data = optional_stream(msf, list, FRAME_DATA);
    dbi->original_sections = optional_stream(msf, list, ORIGINAL_SECTIONS);
    dbi->omap_to_original = optional_stream(msf, list, OMAP_TO_ORIGINAL);
    dbi->omap_from_original = optional_stream(msf, list, OMAP_FROM_ORIGINAL);
    return !list.overrun || msf_damaged(msf, "its DBI stream");
}
