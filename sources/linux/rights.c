#include "sources/linux/rights.h"

#include "sources/linux/budget.h"
#include "sources/linux/sysfs.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEEDS_ROOT "the kernel's tracepoints need root. Run `sudo waketop`."
#define INITIAL_USER_NAMESPACE_INODE 0xeffffffd

/* Debian's kernels then refuse every event without CAP_SYS_ADMIN. */
enum { STRICTEST_PARANOIA = 3 };

static bool is_denial(int error)
{
    return error == -EPERM || error == -EACCES;
}

/* Returns zero, or a negative errno. */
static int try_event(struct perf_event_attr attributes, unsigned long flags)
{
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.disabled = 1;
    int file =
        (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, flags | PERF_FLAG_FD_CLOEXEC);
    return file < 0 ? -errno : close(file);
}

enum lockdown rights_read_lockdown(int root)
{
    char levels[64];
    if (sysfs_text(root, levels, sizeof levels, "sys/kernel/security/lockdown"))
        return strstr(levels, "[confidentiality]") ? LOCKDOWN_FORBIDS_TRACING
                                                   : LOCKDOWN_ALLOWS_TRACING;
    /* The level that forbids tracefs is also the only thing that forbids sampling registers. */
    struct perf_event_attr event = {.exclude_kernel = 1};
    if (try_event(event, 0) != 0)
        return LOCKDOWN_UNKNOWN;
    event.sample_type = PERF_SAMPLE_REGS_INTR;
    event.sample_regs_intr = 1;
    return is_denial(try_event(event, 0)) ? LOCKDOWN_FORBIDS_TRACING : LOCKDOWN_ALLOWS_TRACING;
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool is_in_user_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/user", &status) == 0 &&
           status.st_ino != INITIAL_USER_NAMESPACE_INODE;
}

/* The kernel checks the flags before any right, so another answer does not come from it. */
static bool is_perf_filtered(void)
{
    return try_event((struct perf_event_attr){0}, ~0UL) != -EINVAL &&
           access("/proc/sys/kernel/perf_event_paranoid", F_OK) == 0;
}

/* Those causes that would refuse any step. Returns whether there is one. */
static bool name_general_cause(int root, int error, struct fault *fault)
{
    bool is_admin = has_capability(CAP_SYS_ADMIN);
    int64_t paranoia = sysfs_number(root, "proc/sys/kernel/perf_event_paranoid");
    if (error == -EMFILE)
        fault_set(fault, "the limit of %" PRIu64 " descriptors is used up. Raise `ulimit -Hn`.",
                  budget_descriptor_limit());
    else if (error == -ENFILE)
        fault_set(fault, "the system has no descriptors left. Raise fs.file-max.");
    else if (!is_denial(error) && error != -ENOSYS)
        return false;
    else if (is_in_user_namespace())
        fault_set(fault, "no one in a user namespace, such as a rootless container's, may use the "
                         "kernel's tracepoints. Run waketop as root on the host.");
    else if (geteuid() != 0 && !is_admin && !has_capability(CAP_PERFMON))
        fault_set(fault, NEEDS_ROOT);
    else if (is_perf_filtered())
        fault_set(fault,
                  "a seccomp filter forbids perf_event_open. Allow that call%s, or run waketop "
                  "on the host.",
                  is_admin ? "" : " and grant CAP_SYS_ADMIN");
    else if (!is_admin && paranoia >= STRICTEST_PARANOIA &&
             try_event((struct perf_event_attr){.exclude_kernel = 1}, 0) != 0)
        fault_set(fault,
                  "with kernel.perf_event_paranoid at %" PRId64
                  ", tracepoints take CAP_SYS_ADMIN, which this process lacks. Grant it.",
                  paranoia);
    return fault_is_set(fault);
}

static bool explain_other(const char *what, int error, struct fault *fault)
{
    if (error == -ENOENT || error == -ENODEV || error == -ENOSYS)
        return fault_set(
            fault, "%s is missing. Use a kernel with CONFIG_EVENT_TRACING and CONFIG_PERF_EVENTS.",
            what);
    return fault_set(fault, "%s failed: %s. Check `dmesg` for the cause.", what, strerror(-error));
}

bool rights_explain_tracefs_refusal(int root, const char *what, int error, struct fault *fault)
{
    *fault = (struct fault){0};
    if (rights_read_lockdown(root) == LOCKDOWN_FORBIDS_TRACING)
        return fault_set(fault,
                         "the kernel's lockdown is at `confidentiality`, which forbids "
                         "tracepoints even to root. Boot with `lockdown=integrity` instead.");
    if (name_general_cause(root, error, fault))
        return false;
    if (!is_denial(error) && error != -ENOSYS)
        return explain_other(what, error, fault);
    if (geteuid() != 0)
        return fault_set(fault,
                         "this user may not read /sys/kernel/tracing. Mount tracefs there for a "
                         "group of yours, or run `sudo waketop`.");
    if (!has_capability(CAP_SYS_ADMIN))
        return fault_set(fault,
                         "tracefs is not mounted, and this process lacks CAP_SYS_ADMIN to mount "
                         "it. Grant that, or mount it at /sys/kernel/tracing%s.",
                         has_capability(CAP_PERFMON) ? "" : " and grant CAP_PERFMON");
    return fault_set(fault,
                     "%s keeps waketop from tracefs. Mount it at /sys/kernel/tracing, or run "
                     "waketop on the host.",
                     error == -ENOSYS ? "a seccomp filter, or a kernel from before 5.2,"
                                      : "a seccomp filter or a security module");
}

bool rights_explain_perf_refusal(int root, int error, struct fault *fault)
{
    *fault = (struct fault){0};
    if (name_general_cause(root, error, fault))
        return false;
    if (!is_denial(error))
        return explain_other("perf_event_open", error, fault);
    if (!has_capability(CAP_SYS_ADMIN) && !has_capability(CAP_PERFMON))
        return fault_set(fault, "tracepoints take CAP_PERFMON or CAP_SYS_ADMIN, which this process "
                                "lacks. Grant either.");
    return fault_set(fault,
                     "a security module, such as SELinux, refuses perf_event_open. Allow that "
                     "in its policy.");
}
