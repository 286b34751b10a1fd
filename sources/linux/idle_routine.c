#include "sources/linux/idle_routine.h"

#include "sources/linux/sysfs.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

static void read_processor(int root, struct idle_grounds *grounds)
{
    enum { MWAIT_LEAF = 5, HAS_EXTENSIONS = 1, C1_SUBSTATES = 0xf0 };
    unsigned eax, ebx, ecx, edx;
    grounds->architecture = ARCH_X86;
    grounds->is_intel = sysfs_cpuinfo_has(root, "vendor_id", "GenuineIntel");
    grounds->has_sound_mwait = sysfs_cpuinfo_has(root, "flags", "monitor") &&
                               !sysfs_cpuinfo_has(root, "bugs", "monitor") &&
                               !sysfs_cpuinfo_has(root, "bugs", "apic_c1e");
    grounds->mwait_lacks_c1 = __get_cpuid(MWAIT_LEAF, &eax, &ebx, &ecx, &edx) &&
                              ecx & HAS_EXTENSIONS && !(edx & C1_SUBSTATES);
}
#else
static void read_processor(int root, struct idle_grounds *grounds)
{
    (void)root;
#if defined(__aarch64__) || defined(__arm__) || defined(__riscv)
    grounds->architecture = ARCH_WITH_WFI;
#else
    grounds->architecture = ARCH_OTHER;
#endif
}
#endif

void idle_routine_read_grounds(int root, struct idle_grounds *grounds)
{
    int64_t major_version = sysfs_number(root, "proc/sys/kernel/osrelease");
    *grounds = (struct idle_grounds){.is_before_linux_6 = major_version > 0 && major_version < 6};
    sysfs_text(root, grounds->command_line, sizeof grounds->command_line, "proc/cmdline");
    read_processor(root, grounds);
}

/* Where the option last stands, plus one; zero if it is absent. What follows "--" is for init. */
static size_t option_place(const struct idle_grounds *grounds, const char *option)
{
    const char *line = grounds->command_line;
    size_t place = 0;
    for (size_t at = 0, end; line[at]; at = end + (line[end] != '\0')) {
        char word[32];
        size_t length = 0;
        bool is_quoted = false;
        for (end = at; line[end] && (is_quoted || line[end] != ' '); end++) {
            is_quoted ^= line[end] == '"';
            if (line[end] != '"' && length + 1 < sizeof word)
                word[length++] = line[end];
        }
        word[length] = '\0';
        if (strcmp(word, "--") == 0)
            break;
        place = strcmp(word, option) == 0 ? at + 1 : place;
    }
    return place;
}

/* x86 knows only idle=poll, which nothing takes back. The others know only nohlt and hlt. */
const char *idle_routine_polling_option(const struct idle_grounds *grounds)
{
    if (grounds->architecture == ARCH_X86)
        return option_place(grounds, "idle=poll") ? "idle=poll" : NULL;
    return option_place(grounds, "nohlt") > option_place(grounds, "hlt") ? "nohlt" : NULL;
}

const char *idle_routine_name(const struct idle_grounds *grounds)
{
    if (idle_routine_polling_option(grounds))
        return "poll";
    if (grounds->architecture != ARCH_X86)
        return grounds->architecture == ARCH_WITH_WFI ? "wfi" : "default";
    if (!grounds->has_sound_mwait || option_place(grounds, "idle=halt"))
        return "halt";
    bool prefers_mwait = grounds->is_before_linux_6
                             ? grounds->is_intel
                             : !grounds->mwait_lacks_c1 && !option_place(grounds, "idle=nomwait");
    return prefers_mwait ? "mwait" : "halt";
}
