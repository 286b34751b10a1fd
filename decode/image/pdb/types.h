/* The two streams of numbered records: the TPI stream of types, and the IPI stream of ids. */
#pragma once

#include "decode/image/pdb/records.h"

enum pdb_type_stream { PDB_TPI = 2, PDB_IPI = 4 };

/* Set `stream` in a zeroed one. Nothing is read before it is asked for. */
struct pdb_types {
    enum pdb_type_stream stream;
    bool is_open, is_damaged;
    uint32_t first_index, end_index;
    struct msf_part records;
    ARRAY(struct pdb_type_run {
        uint64_t first_index;
        uint32_t offset;
        bool is_listed;
        uint32_t *offsets; /* of each of its records; NULL if it is damaged */
    }) runs;
};

/* A structure, class, interface, union or enumeration. Its names lie in its record. */
struct pdb_aggregate {
    bool is_forward_reference, is_enumeration;
    uint32_t field_list;
    uint64_t size;
    const char *name, *unique_name; /* the second is "" if it has none */
};

/* Sets the range of indexes, which is empty if the PDB lacks the stream. */
bool pdb_types_open(struct msf *msf, struct pdb_types *types);
void pdb_types_free(struct pdb_types *types);
/* Returns false, to be returned. */
bool pdb_types_damaged(struct msf *msf, const struct pdb_types *types);

/* An index that the stream does not have is damage. */
bool pdb_type_record(struct msf *msf, struct pdb_types *types, uint32_t index,
                     struct pdb_record *record);
/* Glimpses it. False for any other kind of type, and for damage. */
bool pdb_glimpse_aggregate(struct msf *msf, struct pdb_types *types, uint32_t index,
                           struct pdb_aggregate *aggregate);
