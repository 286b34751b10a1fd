/* The layout is in LLVM's "The PDB TPI and IPI Streams". */
#include "decode/image/pdb/types.h"

enum {
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_INTERFACE = 0x1519,
    /* Visual C++ 2019 added these, which have wider properties. They are not in cvinfo.h. */
    LF_CLASS2 = 0x1608,
    LF_STRUCTURE2 = 0x1609,
    LF_UNION2 = 0x160a,
    LF_INTERFACE2 = 0x160b,
};

enum { IS_FORWARD_REFERENCE = 0x80, HAS_UNIQUE_NAME = 0x200, SMALLEST_RECORD_BYTES = 4 };

/* Offsets in the header. */
enum {
    HEADER_SIZE = 4,
    FIRST_INDEX = 8,
    END_INDEX = 12,
    RECORDS_SIZE = 16,
    HASH_STREAM = 20,
    RUNS_OFFSET = 40,
    RUNS_SIZE = 44,
    HEADER_BYTES = 56,
};

bool pdb_types_damaged(struct msf *msf, const struct pdb_types *types)
{
    return msf_damaged(msf, types->stream == PDB_TPI ? "its types" : "its names of inlined code");
}

/* The hash stream tells where a record starts every 8 KiB or so. Without it there is one run. */
static void list_runs(struct pdb_types *types, struct reader starts)
{
    *ARRAY_PUSH(&types->runs) = (struct pdb_type_run){.first_index = types->first_index};
    while (starts.left > 0) {
        const struct pdb_type_run *last = &types->runs.items[types->runs.count - 1];
        uint32_t index = read_u32(&starts), offset = read_u32(&starts);
        if (index > last->first_index && index < types->end_index && offset > last->offset &&
            offset < types->records.size)
            *ARRAY_PUSH(&types->runs) = (struct pdb_type_run){index, .offset = offset};
    }
}

static bool read_header(struct msf *msf, struct pdb_types *types)
{
    uint8_t header[HEADER_BYTES];
    struct msf_part rest = msf_whole(msf, types->stream);
    if (rest.size == 0)
        return true;
    if (!msf_read(msf, rest, header, sizeof header) ||
        load_u32(header + HEADER_SIZE) < sizeof header)
        return false;
    msf_take(&rest, load_u32(header + HEADER_SIZE));
    types->records = msf_take(&rest, load_u32(header + RECORDS_SIZE));
    uint32_t first = load_u32(header + FIRST_INDEX), end = load_u32(header + END_INDEX);
    if (!msf_holds(msf, types->records) || end < first ||
        end - first > types->records.size / SMALLEST_RECORD_BYTES)
        return false;
    types->first_index = first;
    types->end_index = end;
    rest = msf_from(msf_whole(msf, load_u16(header + HASH_STREAM)), load_u32(header + RUNS_OFFSET));
    list_runs(types, msf_glimpse(msf, msf_take(&rest, load_u32(header + RUNS_SIZE))));
    return true;
}

bool pdb_types_open(struct msf *msf, struct pdb_types *types)
{
    if (!types->is_open)
        types->is_damaged = !read_header(msf, types);
    types->is_open = true;
    return !types->is_damaged || pdb_types_damaged(msf, types);
}

void pdb_types_free(struct pdb_types *types)
{
    ARRAY_EACH (run, &types->runs)
        free(run->offsets);
    ARRAY_FREE(&types->runs);
}

/* The run must end just where the next begins, or else its records' numbers would be wrong. */
static uint32_t *list_records(struct msf *msf, const struct pdb_types *types, size_t position)
{
    const struct pdb_type_run *run = &types->runs.items[position];
    bool is_last = position + 1 == types->runs.count;
    size_t count = (size_t)((is_last ? types->end_index : run[1].first_index) - run->first_index);
    struct msf_part rest = msf_from(types->records, run->offset);
    if (!is_last)
        rest = msf_take(&rest, run[1].offset - run->offset);

    uint32_t *offsets = array_allocate(count, sizeof *offsets);
    struct pdb_record record;
    size_t found = 0;
    while (found < count && pdb_take_record(msf, &rest, &record))
        offsets[found++] = (uint32_t)(record.offset - types->records.offset);
    if (found == count && rest.size == 0)
        return offsets;
    free(offsets);
    return NULL;
}

bool pdb_type_record(struct msf *msf, struct pdb_types *types, uint32_t index,
                     struct pdb_record *record)
{
    if (!pdb_types_open(msf, types) || index < types->first_index || index >= types->end_index)
        return pdb_types_damaged(msf, types);
    size_t position = ARRAY_UP_TO(&types->runs, index) - 1;
    struct pdb_type_run *run = &types->runs.items[position];
    if (!run->is_listed)
        run->offsets = list_records(msf, types, position);
    run->is_listed = true;
    if (!run->offsets)
        return pdb_types_damaged(msf, types);
    struct msf_part rest = msf_from(types->records, run->offsets[index - run->first_index]);
    return pdb_take_record(msf, &rest, record) || pdb_types_damaged(msf, types);
}

bool pdb_glimpse_aggregate(struct msf *msf, struct pdb_types *types, uint32_t index,
                           struct pdb_aggregate *aggregate)
{
    struct pdb_record record;
    if (!pdb_type_record(msf, types, index, &record))
        return false;
    uint16_t kind = record.kind;
    bool is_wide = kind >= LF_CLASS2 && kind <= LF_INTERFACE2;
    if (!is_wide && kind != LF_INTERFACE && (kind < LF_CLASS || kind > LF_ENUM))
        return false;

    struct reader body = msf_glimpse(msf, record.body);
    uint32_t properties = is_wide ? read_u32(&body) : read_u32(&body) >> 16; /* after a count */
    *aggregate = (struct pdb_aggregate){.is_forward_reference = properties & IS_FORWARD_REFERENCE,
                                        .is_enumeration = kind == LF_ENUM};
    if (kind == LF_ENUM)
        read_skip(&body, 4); /* the type of its values */
    aggregate->field_list = read_u32(&body);
    if (kind != LF_ENUM && kind != LF_UNION && kind != LF_UNION2)
        read_skip(&body, 8); /* what derives from it, and the shape of its virtual table */
    if (is_wide)
        read_skip(&body, 2); /* the count of its fields */
    if (kind != LF_ENUM)
        aggregate->size = pdb_read_number(&body);
    aggregate->name = pdb_read_name(&body);
    aggregate->unique_name = properties & HAS_UNIQUE_NAME ? pdb_read_name(&body) : "";
    return !body.overrun || pdb_types_damaged(msf, types);
}
