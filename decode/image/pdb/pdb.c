#include "decode/image/pdb/pdb.h"

#include "decode/image/pdb/msf.h"

enum { INFO_STREAM = 1, DBI_STREAM = 3, AGE_OFFSET = 8, GUID_OFFSET = 12 };

/* Tools that edit a PDB raise the info stream's age. The DBI stream keeps the linker's. */
static bool read_identity(const struct msf *msf, struct build_identity *identity,
                          struct fault *fault)
{
    uint8_t info[GUID_OFFSET + PDB_GUID_BYTES], dbi[AGE_OFFSET + 4];
    if (!msf_read(msf, msf_whole(msf, INFO_STREAM), info, sizeof info))
        return fault_set(fault, "is damaged in its info stream");
    if (msf_whole(msf, DBI_STREAM).size == 0)
        return fault_set(fault, "is a compiler's PDB of types alone; use the linker's");
    if (!msf_read(msf, msf_whole(msf, DBI_STREAM), dbi, sizeof dbi) || load_u32(dbi) != UINT32_MAX)
        return fault_set(fault, "is damaged in its DBI stream");
    uint32_t age = load_u32(dbi + AGE_OFFSET);
    memcpy(identity->pdb_guid, info + GUID_OFFSET, PDB_GUID_BYTES);
    identity->pdb_age = age ? age : load_u32(info + AGE_OFFSET);
    return true;
}

bool pdb_read_identity(struct file_view file, struct build_identity *identity, struct fault *fault)
{
    struct msf msf;
    bool is_read = msf_open(&msf, file, fault) && read_identity(&msf, identity, fault);
    msf_close(&msf);
    return is_read;
}
