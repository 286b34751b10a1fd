#include "sources/os.h"

#include "sources/windows/wide.h"

#include <sddl.h>
#include <stdio.h>

enum { NAME_TRIES = 16 };

/* Others may read a recording as it grows, and we may rename it while it is open. */
#define SHARING (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* What others may do, as entries of an access list. */
#define NOTHING ""
#define ALL_MAY_READ "(A;;FR;;;WD)"

/* Full access for this user, and nothing inherited from the folder. */
static PSECURITY_DESCRIPTOR make_descriptor(const char *others)
{
    union {
        TOKEN_USER user;
        char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } token_user;
    PSECURITY_DESCRIPTOR descriptor = NULL;
    HANDLE token;
    DWORD size;
    char *user, text[256];
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return NULL;
    if (GetTokenInformation(token, TokenUser, &token_user, sizeof token_user, &size) &&
        ConvertSidToStringSidA(token_user.user.User.Sid, &user)) {
        snprintf(text, sizeof text, "D:P(A;;FA;;;%s)%s", user, others);
        ConvertStringSecurityDescriptorToSecurityDescriptorA(text, SDDL_REVISION_1, &descriptor,
                                                             NULL);
        LocalFree(user);
    }
    CloseHandle(token);
    return descriptor;
}

static uv_file open_file(const char *path, DWORD access, DWORD disposition, DWORD flags,
                         const char *others)
{
    SECURITY_ATTRIBUTES security = {sizeof security, make_descriptor(others), FALSE};
    if (!security.lpSecurityDescriptor)
        return UV_EACCES;
    wchar_t *wide = wide_from_utf8(path, strlen(path), NULL);
    HANDLE handle = CreateFileW(wide, access, SHARING, &security, disposition,
                                flags | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    int error = uv_translate_sys_error((int)GetLastError());
    free(wide);
    LocalFree(security.lpSecurityDescriptor);
    if (handle == INVALID_HANDLE_VALUE)
        return error;
    uv_file file = uv_open_osfhandle(handle);
    if (file < 0)
        CloseHandle(handle);
    return file < 0 ? UV_EMFILE : file;
}

uv_file os_create_private(const char *path)
{
    return open_file(path, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NOTHING);
}

uv_file os_create_public(const char *path)
{
    return open_file(path, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, ALL_MAY_READ);
}

uv_file os_open_device(const char *path)
{
    return open_file(path, GENERIC_WRITE, OPEN_EXISTING, 0, NOTHING);
}

/* A pipe cannot be waited on. Peeking fails when it has ended, or is no pipe. */
bool os_await_input(uv_file file, int limit_ms)
{
    enum { STEP_MS = 10 };
    for (DWORD size; PeekNamedPipe(uv_get_osfhandle(file), NULL, 0, NULL, &size, NULL) && size == 0;
         limit_ms -= STEP_MS) {
        if (limit_ms <= 0)
            return false;
        Sleep(STEP_MS);
    }
    return true;
}

uv_file os_create_scratch(void)
{
    char folder[4 * MAX_PATH], path[sizeof folder + 64];
    uv_file file = uv_os_tmpdir(folder, &(size_t){sizeof folder});
    for (int tries = 0; (file == 0 || file == UV_EEXIST) && tries < NAME_TRIES; tries++) {
        snprintf(path, sizeof path, "%s\\waketop-%lu-%x.tmp", folder, GetCurrentProcessId(),
                 (unsigned)uv_hrtime());
        file = open_file(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                         FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NOTHING);
    }
    return file;
}
