#include "sources/symbols/kernel_types.h"
#include "sources/symbols/symbol_files.h"
#include "sources/windows/dbghelp_session.h"
#include "sources/windows/wide.h"

#include <dbghelp.h>

enum { MEMBER_LIMIT = 8192 };

static bool ask(HANDLE session, ULONG type, IMAGEHLP_SYMBOL_TYPE_INFO what, void *answer)
{
    return SymGetTypeInfo(session, LOAD_ADDRESS, type, what, answer);
}

static bool is_named(HANDLE session, ULONG member, const char *name)
{
    wchar_t *wide = NULL;
    if (!ask(session, member, TI_GET_SYMNAME, &wide) || !wide)
        return false;
    char *found = wide_to_utf8(wide);
    bool matches = strcmp(found, name) == 0;
    free(found);
    LocalFree(wide);
    return matches;
}

/* A PDB lists the members of unnamed unions as the structure's own, so one level is enough. */
static uint32_t offset_of_member(HANDLE session, ULONG type, const char *name)
{
    DWORD count = 0, offset = NO_OFFSET;
    if (!ask(session, type, TI_GET_CHILDRENCOUNT, &count) || count > MEMBER_LIMIT)
        return NO_OFFSET;
    TI_FINDCHILDREN_PARAMS *members = array_allocate(1, sizeof *members + count * sizeof(ULONG));
    const ULONG *ids = members->ChildId;
    members->Count = count;
    if (!ask(session, type, TI_FINDCHILDREN, members))
        count = 0;
    for (DWORD i = 0; i < count && offset == NO_OFFSET; i++)
        if (is_named(session, ids[i], name) && !ask(session, ids[i], TI_GET_OFFSET, &offset))
            offset = NO_OFFSET;
    free(members);
    return offset;
}

static uint32_t look_up(HANDLE session, const char *type_name, const char *member)
{
    SYMBOL_INFO type = {.SizeOfStruct = sizeof type};
    ULONG64 size = 0;
    if (!SymGetTypeFromName(session, LOAD_ADDRESS, type_name, &type))
        return NO_OFFSET;
    if (member)
        return offset_of_member(session, type.TypeIndex, member);
    bool has_size = ask(session, type.TypeIndex, TI_GET_LENGTH, &size) && size > 0;
    return has_size ? (uint32_t)MIN(size, NO_OFFSET) : NO_OFFSET;
}

static uint32_t offset_of(void *context, const char *type, const char *member)
{
    struct kernel_symbols *symbols = context;
    const struct module *kernel = symbols->dump->modules.items;
    /* The stamp is what tells this kernel from the running one, so without it nothing is loaded. */
    if (!symbols->has_looked && kernel && kernel->identity.timestamp)
        symbols->file = symbol_file_open(kernel);
    symbols->has_looked = true;
    if (!symbols->file)
        return NO_OFFSET;
    AcquireSRWLockExclusive(&dbghelp_lock);
    uint32_t offset = look_up(symbols->file, type, member);
    ReleaseSRWLockExclusive(&dbghelp_lock);
    return offset;
}

struct kernel_types os_kernel_types(struct kernel_symbols *symbols)
{
    return (struct kernel_types){offset_of, symbols};
}
