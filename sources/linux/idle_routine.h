/* How the kernel idles when no cpuidle driver chooses for it. It tells that only to its log, so
 * its choice is made again here, from what it went by. */
#pragma once

#include <stdbool.h>

struct idle_grounds {
    char command_line[4096];
    enum { ARCH_X86, ARCH_WITH_WFI, ARCH_OTHER } architecture;
    /* The rest is x86's. */
    bool is_before_linux_6, is_intel;
    bool has_sound_mwait; /* the processor has it, and no erratum forbids it */
    bool mwait_lacks_c1;  /* by CPUID, as under most hypervisors that offer it */
};

void idle_routine_read_grounds(int root, struct idle_grounds *grounds);
/* The boot option that makes every CPU spin, with a driver or without; or NULL. */
const char *idle_routine_polling_option(const struct idle_grounds *grounds);
/* "poll", "mwait", "halt", "wfi", or "default" on any other architecture. */
const char *idle_routine_name(const struct idle_grounds *grounds);
