/* A volatile key says that the setting is waketop's: both last until they are undone or the machine
 * restarts. A named mutex says that its owner lives. */
#include "sources/windows/etw/exit_latency.h"

#include "sources/windows/privilege.h"

#include <stdatomic.h>

#define MARK_KEY L"SOFTWARE\\waketop-exit-latency"
#define OWNER_MUTEX L"Global\\waketop-exit-latency"

enum { EXIT_LATENCY_LEVEL = 78 };

NTSYSAPI LONG NTAPI NtPowerInformation(int level, void *input, ULONG input_size, void *out,
                                       ULONG out_size);

static _Atomic(HANDLE) ownership;

/* NULL when a running waketop has it. */
static HANDLE claim(void)
{
    HANDLE mutex = CreateMutexW(NULL, FALSE, OWNER_MUTEX);
    if (!mutex || GetLastError() != ERROR_ALREADY_EXISTS)
        return mutex;
    CloseHandle(mutex);
    return NULL;
}

/* Setting and clearing both need the privilege. Returns an NTSTATUS. */
static LONG change(ULONG *percent)
{
    privilege_enable(L"SeShutdownPrivilege");
    return NtPowerInformation(EXIT_LATENCY_LEVEL, percent, percent ? sizeof *percent : 0, NULL, 0);
}

/* If Windows refuses, the mark stays for a waketop that has the right. */
static void clear_and_let_go(HANDLE mutex)
{
    if (!mutex)
        return;
    if (change(NULL) >= 0)
        RegDeleteKeyW(HKEY_LOCAL_MACHINE, MARK_KEY);
    CloseHandle(mutex);
}

bool exit_latency_start(unsigned percent, struct fault *fault)
{
    HKEY mark;
    HANDLE mutex = claim();
    if (!mutex)
        return fault_set(fault, "Another waketop samples exit latency, so its percentage holds.");
    LSTATUS error = RegCreateKeyExW(HKEY_LOCAL_MACHINE, MARK_KEY, 0, NULL, REG_OPTION_VOLATILE,
                                    KEY_READ, NULL, &mark, NULL);
    if (error) {
        CloseHandle(mutex);
        return fault_set(fault,
                         "Exit latency is not sampled (RegCreateKeyEx: error %ld); that takes an "
                         "administrator.",
                         error);
    }
    RegCloseKey(mark);
    ownership = mutex; /* first, so that no moment is unguarded */
    LONG status = change(&(ULONG){percent});
    if (status >= 0)
        return true;
    RegDeleteKeyW(HKEY_LOCAL_MACHINE, MARK_KEY);
    if (atomic_exchange(&ownership, NULL))
        CloseHandle(mutex);
    return fault_set(fault,
                     "Windows would not sample exit latency (status 0x%08lx); that takes an "
                     "administrator who may shut the machine down.",
                     (unsigned long)status);
}

void exit_latency_undo(void)
{
    clear_and_let_go(atomic_exchange(&ownership, NULL));
}

void exit_latency_clear_orphan(void)
{
    HKEY mark;
    if (RegOpenKeyExW(HKEY_LOCAL_MACHINE, MARK_KEY, 0, KEY_READ, &mark) != ERROR_SUCCESS)
        return;
    RegCloseKey(mark);
    clear_and_let_go(claim());
}
