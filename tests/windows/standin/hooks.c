/* Points the program's imports at the stand-in, before its first instruction runs. */
#include "tests/windows/standin/trace.h"

static ARRAY(struct hook) registered;

void hooks_add(const struct hook *hooks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(&registered) = hooks[i];
}

/* The last of the first `count` hooks that has this name. */
static void *find_replacement(const char *name, size_t count)
{
    while (count-- > 0)
        if (strcmp(registered.items[count].name, name) == 0)
            return registered.items[count].replacement;
    return NULL;
}

static void *find_original(const char *name)
{
    static const char *const libraries[] = {"kernel32", "ntdll", "advapi32", "user32", "psapi"};
    void *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(libraries); i++)
        if (GetModuleHandleA(libraries[i]))
            found = GetProcAddress(GetModuleHandleA(libraries[i]), name);
    return found;
}

static void chain_hooks(void)
{
    for (size_t i = 0; i < registered.count; i++) {
        const struct hook *hook = &registered.items[i];
        void *earlier = find_replacement(hook->name, i);
        if (hook->next)
            *(void **)hook->next = earlier ? earlier : find_original(hook->name);
    }
}

static void patch_library(char *base, const IMAGE_IMPORT_DESCRIPTOR *library)
{
    void **slot = (void **)(base + library->FirstThunk);
    for (const IMAGE_THUNK_DATA *import = (void *)(base + library->OriginalFirstThunk);
         import->u1.AddressOfData; import++, slot++) {
        if (IMAGE_SNAP_BY_ORDINAL(import->u1.Ordinal))
            continue;
        const IMAGE_IMPORT_BY_NAME *named = (void *)(base + import->u1.AddressOfData);
        void *replacement = find_replacement((const char *)named->Name, registered.count);
        DWORD protection;
        if (replacement && VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &protection)) {
            *slot = replacement;
            VirtualProtect(slot, sizeof *slot, protection, &protection);
        }
    }
}

static void patch_imports(void)
{
    char *base = (char *)GetModuleHandleW(NULL);
    const IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD offset =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (const IMAGE_IMPORT_DESCRIPTOR *library = (void *)(base + offset); library->Name; library++)
        patch_library(base, library);
}

static void *WINAPI get_proc_address(HMODULE module, const char *name)
{
    void *replacement = IS_INTRESOURCE(name) ? NULL : find_replacement(name, registered.count);
    return replacement ? replacement : (void *)GetProcAddress(module, name);
}

HOOKS({"GetProcAddress", get_proc_address, NULL})

BOOL WINAPI DllMain(HINSTANCE instance, DWORD reason, void *reserved)
{
    (void)instance;
    (void)reserved;
    if (reason != DLL_PROCESS_ATTACH)
        return TRUE;
    if (!setting("FOLDER") || !trace_load())
        return FALSE;
    chain_hooks();
    patch_imports();
    orders_listen();
    return TRUE;
}
