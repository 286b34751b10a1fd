#include "decode/image/pdb/info.h"

#include "decode/image/pdb/records.h"

#define STRINGS_SIGNATURE 0xeffeeffeu

enum {
    INFO_STREAM = 1,
    FEATURE_MINIMAL_DEBUG_INFO = 0x494e494d,
    STRINGS_HEADER_BYTES = 12,
    USUAL_STRING_BYTES = 256,
    STRING_LIMIT_BYTES = 32768,
};

/* Steps over the hash table of named streams. Returns the one of this name, or an empty part. */
static struct msf_part read_named_stream(const struct msf *msf, struct reader *info,
                                         const char *wanted)
{
    struct msf_part found = {0};
    struct reader names = read_part(info, read_u32(info));
    uint32_t count = read_u32(info);
    read_skip(info, 4);                            /* the capacity */
    read_skip(info, (uint64_t)read_u32(info) * 4); /* which buckets are in use */
    read_skip(info, (uint64_t)read_u32(info) * 4); /* and which were */
    for (uint32_t i = 0; i < count && !info->overrun; i++) {
        struct reader name = names;
        read_skip(&name, read_u32(info));
        uint32_t stream = read_u32(info);
        if (name.left > strlen(wanted) && memcmp(name.next, wanted, strlen(wanted) + 1) == 0)
            found = msf_whole(msf, stream);
    }
    return found;
}

bool pdb_info_read(struct msf *msf, struct pdb_info *info)
{
    struct reader stream = msf_glimpse(msf, msf_whole(msf, INFO_STREAM));
    read_skip(&stream, 8); /* the version and a time stamp */
    *info = (struct pdb_info){.age = read_u32(&stream)};
    const uint8_t *guid = read_bytes(&stream, PDB_GUID_BYTES);
    if (!guid)
        return msf_damaged(msf, "its info stream");
    memcpy(info->guid, guid, PDB_GUID_BYTES);

    /* A stripped PDB needs no strings, so their lack is damage only when one is wanted. */
    struct msf_part table = read_named_stream(msf, &stream, "/names");
    while (stream.left > 0)
        info->is_fastlink |= read_u32(&stream) == FEATURE_MINIMAL_DEBUG_INFO;
    struct reader header = msf_glimpse(msf, msf_take(&table, STRINGS_HEADER_BYTES));
    if (read_u32(&header) == STRINGS_SIGNATURE) {
        read_skip(&header, 4); /* the version of its hash */
        info->strings = msf_take(&table, read_u32(&header));
    }
    return true;
}

const char *pdb_glimpse_string(struct msf *msf, const struct pdb_info *info, uint32_t offset)
{
    for (uint64_t size = USUAL_STRING_BYTES; size <= STRING_LIMIT_BYTES; size *= 2) {
        struct msf_part rest = msf_from(info->strings, offset);
        struct reader bytes = msf_glimpse(msf, msf_take(&rest, MIN(size, rest.size)));
        const char *text = pdb_read_name(&bytes);
        if (!bytes.overrun)
            return text;
    }
    msf_damaged(msf, "its table of file names");
    return NULL;
}
