/* The symbols that stand for a stretch of code. */
#pragma once

#include "decode/image/pdb/records.h"
#include "decode/image/spans.h"

enum pdb_code_kind {
    PDB_NO_CODE,
    PDB_PROCEDURE,
    PDB_THUNK,
    PDB_CHUNK,      /* seldom-run code that was moved out of a procedure */
    PDB_TRAMPOLINE, /* a jump to a procedure, as incremental linking makes */
};

struct pdb_code {
    enum pdb_code_kind kind;
    uint64_t place;
    uint32_t size;
    uint64_t owner;        /* the place of a chunk's procedure, or of a trampoline's */
    const char *name;      /* a glimpse; "" for those two */
    struct msf_part scope; /* the records within it */
};

enum pdb_code_kind pdb_code_kind_of(uint16_t record_kind);
/* Of the record at `offset` in a compiland's symbols. False when it is damaged, or another kind. */
bool pdb_code_read(struct msf *msf, struct msf_part symbols, uint64_t offset,
                   struct pdb_code *code);
/* Lists a compiland's, each with its record's offset. */
bool pdb_code_list(struct msf *msf, struct msf_part symbols, struct code_spans *spans);
/* Which of its procedure's chunks this is, from 1. The arguments are their records' offsets. */
uint32_t pdb_chunk_number(struct msf *msf, struct msf_part symbols, uint64_t procedure,
                          uint64_t chunk);
