#include "decode/image/pdb/code.h"

#define SYMBOLS "the symbols of an object file"

enum { CV_SIGNATURE_C13 = 4 };

enum pdb_code_kind pdb_code_kind_of(uint16_t record_kind)
{
    switch (record_kind) {
    case S_LPROC32:
    case S_GPROC32:
    case S_LPROC32_ID:
    case S_GPROC32_ID:
    case S_LPROC32_DPC:
    case S_LPROC32_DPC_ID: return PDB_PROCEDURE;
    case S_THUNK32: return PDB_THUNK;
    case S_SEPCODE: return PDB_CHUNK;
    case S_TRAMPOLINE: return PDB_TRAMPOLINE;
    default: return PDB_NO_CODE;
    }
}

static void read_procedure(struct reader *body, struct pdb_code *code)
{
    read_skip(body, 4); /* the next symbol */
    code->size = read_u32(body);
    read_skip(body, 12); /* the prologue's end, the epilogue's start, and the type */
    code->place = pdb_read_place(body);
    read_skip(body, 1); /* flags */
    code->name = pdb_read_name(body);
}

static void read_thunk(struct reader *body, struct pdb_code *code)
{
    read_skip(body, 4); /* the next symbol */
    code->place = pdb_read_place(body);
    code->size = read_u16(body);
    read_skip(body, 1); /* its kind */
    code->name = pdb_read_name(body);
}

static void read_place_and_owner(struct reader *body, struct pdb_code *code)
{
    uint32_t offset = read_u32(body), owner_offset = read_u32(body);
    code->place = pdb_place(read_u16(body), offset);
    code->owner = pdb_place(read_u16(body), owner_offset);
}

static void read_chunk(struct reader *body, struct pdb_code *code)
{
    code->size = read_u32(body);
    read_skip(body, 4); /* flags */
    read_place_and_owner(body, code);
}

static void read_trampoline(struct reader *body, struct pdb_code *code)
{
    read_skip(body, 2); /* its kind */
    code->size = read_u16(body);
    read_place_and_owner(body, code);
}

bool pdb_code_read(struct msf *msf, struct msf_part symbols, uint64_t offset, struct pdb_code *code)
{
    struct pdb_record record;
    struct msf_part rest = msf_from(symbols, offset);
    if (!pdb_take_record(msf, &rest, &record))
        return msf_damaged(msf, SYMBOLS);
    struct reader body = msf_glimpse(msf, record.body);
    *code = (struct pdb_code){.kind = pdb_code_kind_of(record.kind), .name = ""};
    if (code->kind != PDB_TRAMPOLINE) {
        read_skip(&body, 4); /* the scope around it */
        uint64_t end = read_u32(&body);
        code->scope = msf_take(&rest, end > rest.offset ? end - rest.offset : 0);
    }
    switch (code->kind) {
    case PDB_PROCEDURE: read_procedure(&body, code); break;
    case PDB_THUNK: read_thunk(&body, code); break;
    case PDB_CHUNK: read_chunk(&body, code); break;
    case PDB_TRAMPOLINE: read_trampoline(&body, code); break;
    case PDB_NO_CODE: return msf_damaged(msf, SYMBOLS);
    }
    return (!body.overrun && msf_holds(msf, code->scope)) || msf_damaged(msf, SYMBOLS);
}

bool pdb_code_list(struct msf *msf, struct msf_part symbols, struct code_spans *spans)
{
    struct pdb_record record;
    struct pdb_code code;
    struct msf_part rest = symbols;
    if (symbols.size == 0 && msf_holds(msf, symbols))
        return true;
    struct reader signature = msf_glimpse(msf, msf_take(&rest, 4));
    if (read_u32(&signature) != CV_SIGNATURE_C13)
        return msf_damaged(msf, SYMBOLS);
    while (rest.size > 0) {
        if (!pdb_take_record(msf, &rest, &record))
            return msf_damaged(msf, SYMBOLS);
        if (pdb_code_kind_of(record.kind) == PDB_NO_CODE)
            continue;
        if (!pdb_code_read(msf, symbols, record.offset, &code))
            return false;
        spans_add(spans, pdb_places(code.place, code.size), (uint32_t)record.offset);
    }
    spans_sort(spans);
    return true;
}

uint32_t pdb_chunk_number(struct msf *msf, struct msf_part symbols, uint64_t procedure,
                          uint64_t chunk)
{
    struct pdb_record record;
    uint32_t number = 1;
    for (struct msf_part rest = msf_from(symbols, procedure);
         rest.offset < chunk && pdb_take_record(msf, &rest, &record);)
        number += record.kind == S_SEPCODE;
    return number;
}
