/* The entries are FPO_DATA, of winnt.h, and FRAMEDATA, of cvinfo.h. Both start with an RVA in the
 * linker's layout, and a size. */
#include "decode/image/pdb/frame_data.h"

#include "decode/image/pdb/records.h"

enum { FPO_BYTES = 16, FRAME_DATA_BYTES = 32, FLAGS_AT = 28, IS_FUNCTION_START = 4 };

static bool list_functions(struct msf *msf, struct msf_part rest, size_t entry_bytes,
                           const struct pdb_sections *sections, struct code_spans *functions)
{
    uint8_t entry[FRAME_DATA_BYTES];
    uint64_t place;
    if (rest.size % entry_bytes == 4)
        msf_take(&rest, 4); /* the base that an object file's entries count from */
    while (rest.size > 0) {
        if (!msf_read(msf, msf_take(&rest, entry_bytes), entry, entry_bytes))
            return false;
        if ((entry_bytes == FPO_BYTES || load_u32(entry + FLAGS_AT) & IS_FUNCTION_START) &&
            pdb_place_of_linked_code(sections, load_u32(entry), &place))
            spans_add(functions, pdb_places(place, load_u32(entry + 4)), 0);
    }
    spans_sort(functions);
    return true;
}

bool pdb_frame_data_cut(struct msf *msf, const struct pdb_dbi *dbi,
                        const struct pdb_sections *sections, struct pdb_frame_data *data,
                        struct address_range *places)
{
    if (!data->is_listed)
        data->is_damaged =
            !list_functions(msf, dbi->fpo, FPO_BYTES, sections, &data->functions) ||
            !list_functions(msf, dbi->frame_data, FRAME_DATA_BYTES, sections, &data->functions);
    data->is_listed = true;
    if (data->is_damaged)
        return msf_damaged(msf, "its frame data");
    const struct code_span *function = spans_find(&data->functions, places->from);
    if (function)
        places->to = MIN(places->to, span_range(function).to);
    else
        spans_exclude(&data->functions, places->from, places);
    return true;
}
