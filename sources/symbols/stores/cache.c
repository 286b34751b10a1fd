#include "sources/symbols/stores/cache.h"

#include "sources/symbols/stores/candidate.h"
#include "sources/symbols/stores/folder.h"

#include <stdio.h>
#include <string.h>

/* Those that lead to the path's last name. A failure shows when that name is used, though not
 * always by its cause, so the last cause is returned. */
static int make_folders(char *path)
{
    int cause = 0;
    for (char *end = path + 1; (end = strpbrk(end, "/\\")); end++) {
        uv_fs_t request;
        char separator = *end;
        *end = '\0';
        int error = uv_fs_mkdir(NULL, &request, path, 0700, NULL);
        uv_fs_req_cleanup(&request);
        *end = separator;
        if (error != UV_ENOENT)
            cause = error == UV_EEXIST ? 0 : error;
    }
    return cause;
}

int cache_begin(struct draft *draft, const char *store)
{
    char folder[PATH_LIMIT_BYTES];
    if (snprintf(folder, sizeof folder, "%s/", store) >= PATH_LIMIT_BYTES)
        return UV_ENAMETOOLONG;
    os_act_as_user(true);
    int cause = make_folders(folder), error = os_open_draft(draft, store);
    os_act_as_user(false);
    return error && cause ? cause : error;
}

static bool is_in_place(const char *path, const struct store_key *key, const struct module *module)
{
    struct candidate candidate;
    struct fault ignored;
    return candidate_read_path(&candidate, path, &ignored) &&
           candidate_is_for_key(&candidate, key, module, &ignored);
}

/* Another waketop may just have put the same file there, and be reading it. */
static int put_in_place(struct draft *draft, const char *path, const struct store_key *key,
                        const struct module *module)
{
    uv_fs_t request;
    if (os_keep_draft(draft, path) == 0 || is_in_place(path, key, module))
        return 0;
    uv_fs_unlink(NULL, &request, path, NULL);
    uv_fs_req_cleanup(&request);
    int error = os_keep_draft(draft, path);
    return error && !is_in_place(path, key, module) ? error : 0;
}

/* After a power cut, a file that was not flushed could have its identity but lack the rest. */
int cache_keep(struct draft *draft, const char *store, const struct store_key *key,
               const struct module *module)
{
    char path[PATH_LIMIT_BYTES], tier[KEY_TIER_BYTES] = "";
    if (key_is_for_windows(key) && folder_find(store, "index2.txt", path))
        key_format_tier(key, tier);
    if (snprintf(path, sizeof path, "%s/%s%s", store, tier, key->path) >= PATH_LIMIT_BYTES)
        return UV_ENAMETOOLONG;
    uv_fs_t request;
    int error = uv_fs_fdatasync(NULL, &request, draft->file, NULL);
    uv_fs_req_cleanup(&request);
    if (error)
        return error;
    os_act_as_user(true);
    int cause = make_folders(path);
    error = put_in_place(draft, path, key, module);
    os_act_as_user(false);
    return error && cause ? cause : error;
}

void cache_end(struct draft *draft)
{
    os_act_as_user(true);
    os_close_draft(draft);
    os_act_as_user(false);
}
