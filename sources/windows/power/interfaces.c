#include "sources/windows/power/interfaces.h"

#include "decode/support/array.h"

#include <cfgmgr32.h>

/* A device may arrive between the question for the size and that for the list. */
enum { ATTEMPT_LIMIT = 4 };

/* Only a live capture needs this library, so the program does not import it. It stays loaded. */
static void *find(const char *name)
{
    HMODULE library = LoadLibraryExW(L"cfgmgr32.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    return library ? (void *)GetProcAddress(library, name) : NULL;
}

wchar_t *interfaces_list(GUID kind)
{
    __typeof__(CM_Get_Device_Interface_List_SizeW) *get_size =
        find("CM_Get_Device_Interface_List_SizeW");
    __typeof__(CM_Get_Device_Interface_ListW) *get_list = find("CM_Get_Device_Interface_ListW");
    CONFIGRET result = get_size && get_list ? CR_BUFFER_SMALL : CR_FAILURE;
    for (int attempt = 0; attempt < ATTEMPT_LIMIT && result == CR_BUFFER_SMALL; attempt++) {
        ULONG length = 0;
        if (get_size(&length, &kind, NULL, CM_GET_DEVICE_INTERFACE_LIST_PRESENT) != CR_SUCCESS)
            break;
        wchar_t *list = array_allocate((size_t)length + 2, sizeof *list);
        result = get_list(&kind, NULL, list, length, CM_GET_DEVICE_INTERFACE_LIST_PRESENT);
        if (result == CR_SUCCESS)
            return list;
        free(list);
    }
    return array_allocate(1, sizeof(wchar_t));
}

HANDLE interfaces_open(const wchar_t *path, DWORD flags)
{
    return CreateFileW(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING,
                       flags, NULL);
}

bool interfaces_says_gone(DWORD error)
{
    enum { NO_SUCH_DEVICE = 433 }; /* which older headers lack */
    return error == ERROR_FILE_NOT_FOUND || error == NO_SUCH_DEVICE ||
           error == ERROR_DEVICE_REMOVED || error == ERROR_DEV_NOT_EXIST;
}
