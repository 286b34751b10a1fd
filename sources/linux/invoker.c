#include "sources/linux/invoker.h"

#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

enum { ACCOUNT_BYTES = 16 * 1024, NO_GROUP = 65534 };

static struct invoker {
    uid_t user; /* zero for none */
    gid_t group;
} invoker;

static bool read_id(const char *name, unsigned *id)
{
    const char *text = getenv(name);
    char *end;
    if (!text)
        return false;
    unsigned long value = strtoul(text, &end, 10);
    *id = (unsigned)value;
    return end != text && *end == '\0' && value < UINT32_MAX;
}

/* run0 sets the same variables. */
static struct invoker behind_sudo(void)
{
    struct invoker found;
    return read_id("SUDO_UID", &found.user) && read_id("SUDO_GID", &found.group)
               ? found
               : (struct invoker){0};
}

static struct invoker behind_doas(void)
{
    const char *name = getenv("DOAS_USER");
    char room[ACCOUNT_BYTES];
    struct passwd account, *found = NULL;
    if (name)
        getpwnam_r(name, &account, room, sizeof room, &found);
    return found ? (struct invoker){found->pw_uid, found->pw_gid} : (struct invoker){0};
}

static struct invoker behind_pkexec(void)
{
    char room[ACCOUNT_BYTES];
    struct passwd account, *found = NULL;
    uid_t user;
    if (!read_id("PKEXEC_UID", &user))
        return (struct invoker){0};
    getpwuid_r(user, &account, room, sizeof room, &found);
    return (struct invoker){user, found ? found->pw_gid : NO_GROUP};
}

/* Once, since an account may have to be fetched from a server. */
static void look_up_invoker(void)
{
    /* Made set-user-id, it has the caller's own environment, which must not be believed. */
    invoker = (struct invoker){getuid(), getgid()};
    if (invoker.user == 0)
        invoker = behind_sudo();
    if (invoker.user == 0)
        invoker = behind_doas();
    if (invoker.user == 0)
        invoker = behind_pkexec();
}

bool invoker_find(uid_t *user, gid_t *group)
{
    static uv_once_t once = UV_ONCE_INIT;
    if (geteuid() != 0)
        return false;
    uv_once(&once, look_up_invoker);
    *user = invoker.user;
    *group = invoker.group;
    return invoker.user != 0;
}
