#include "sources/symbols/stores/system.h"

#include "sources/files/io.h"
#include "sources/windows/wide.h"

#include <stdio.h>

/* An elevated program is still the same user's. */
void os_act_as_user(bool is_set)
{
    (void)is_set;
}

static int last_error(void)
{
    return uv_translate_sys_error((int)GetLastError());
}

/* Unlike FILE_FLAG_DELETE_ON_CLOSE, this can be taken back. */
static bool delete_on_close(HANDLE handle, bool is_set)
{
    FILE_DISPOSITION_INFO disposition = {is_set};
    return SetFileInformationByHandle(handle, FileDispositionInfo, &disposition,
                                      sizeof disposition);
}

int os_open_draft(struct draft *draft, const char *folder)
{
    if (snprintf(draft->path, sizeof draft->path, "%s\\waketop-%lu-%x.tmp", folder,
                 GetCurrentProcessId(), (unsigned)uv_hrtime()) >= PATH_LIMIT_BYTES)
        return UV_ENAMETOOLONG;
    wchar_t *wide = wide_from_utf8(draft->path, strlen(draft->path), NULL);
    HANDLE handle = CreateFileW(wide, GENERIC_READ | GENERIC_WRITE | DELETE,
                                FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                                CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    int error = last_error();
    free(wide);
    if (handle == INVALID_HANDLE_VALUE)
        return error;
    delete_on_close(handle, true);
    draft->file = uv_open_osfhandle(handle);
    if (draft->file < 0)
        CloseHandle(handle);
    return draft->file < 0 ? UV_EMFILE : 0;
}

int os_keep_draft(struct draft *draft, const char *path)
{
    uv_fs_t request;
    HANDLE handle = uv_get_osfhandle(draft->file);
    delete_on_close(handle, false);
    int error = uv_fs_rename(NULL, &request, draft->path, path, NULL);
    uv_fs_req_cleanup(&request);
    if (error)
        delete_on_close(handle, true);
    else
        draft->path[0] = '\0';
    return error;
}

void os_close_draft(struct draft *draft)
{
    uv_fs_t request;
    io_close(draft->file);
    if (draft->path[0]) { /* for a file system that deletes nothing on closing */
        uv_fs_unlink(NULL, &request, draft->path, NULL);
        uv_fs_req_cleanup(&request);
    }
}
