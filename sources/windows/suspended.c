#include "sources/windows/suspended.h"

#include "decode/support/bytes.h"
#include "sources/windows/wide.h"

/* It lasts until the process ends, which may be after the source is closed. */
struct watch {
    uv_async_t doorbell;
    HANDLE process, wait, job;
    uv_process_t *child;
    uv_exit_cb on_exit;
};

/* As the C runtime reads it: backslashes are doubled only before a quote. */
static void put_argument(struct bytes *line, const char *argument)
{
    if (argument[0] && !strpbrk(argument, " \t\"")) {
        bytes_printf(line, "%s", argument);
        return;
    }
    bytes_printf(line, "\"");
    for (const char *at = argument; *at; at++) {
        char after_slashes = at[strspn(at, "\\")];
        bool is_escaped = after_slashes == '"' || after_slashes == '\0';
        bytes_printf(line, "%s%c", is_escaped ? "\\" : "", *at);
    }
    bytes_printf(line, "\"");
}

static HANDLE inheritable(uv_file stream)
{
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    HANDLE self = GetCurrentProcess(), copy = NULL;
    if (stream >= 0 && DuplicateHandle(self, uv_get_osfhandle(stream), self, &copy, 0, TRUE,
                                       DUPLICATE_SAME_ACCESS))
        return copy;
    return CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                       &inherited, OPEN_EXISTING, 0, NULL);
}

/* Its process ends with waketop, as one that libuv starts does. That one's children are free. */
static HANDLE create_job(void)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                       JOB_OBJECT_LIMIT_BREAKAWAY_OK |
                                                       JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    if (job)
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return job;
}

/* It is born in the job, so that no moment could leave it suspended for ever. */
static bool create_in_job(wchar_t *line, STARTUPINFOW startup, HANDLE job,
                          PROCESS_INFORMATION *created)
{
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    STARTUPINFOEXW extended = {startup, array_allocate(size, 1)};
    extended.StartupInfo.cb = sizeof extended;
    bool has_list = InitializeProcThreadAttributeList(extended.lpAttributeList, 1, 0, &size);
    bool has_started =
        has_list &&
        UpdateProcThreadAttribute(extended.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_JOB_LIST, &job,
                                  sizeof job, NULL, NULL) &&
        CreateProcessW(NULL, line, NULL, NULL, TRUE,
                       CREATE_SUSPENDED | EXTENDED_STARTUPINFO_PRESENT, NULL, NULL,
                       &extended.StartupInfo, created);
    if (has_list)
        DeleteProcThreadAttributeList(extended.lpAttributeList);
    free(extended.lpAttributeList);
    return has_started;
}

static bool create_process(const struct launch *launch, HANDLE job, PROCESS_INFORMATION *created)
{
    struct bytes line = {0};
    for (char **argument = launch->command; *argument; argument++) {
        bytes_printf(&line, "%s", argument == launch->command ? "" : " ");
        put_argument(&line, *argument);
    }
    wchar_t *wide = wide_from_utf8((const char *)line.items, line.count, NULL);
    STARTUPINFOW startup = {.dwFlags = STARTF_USESTDHANDLES,
                            .hStdInput = inheritable(launch->streams[0]),
                            .hStdOutput = inheritable(launch->streams[1]),
                            .hStdError = inheritable(launch->streams[2])};
    bool has_started = create_in_job(wide, startup, job, created);
    CloseHandle(startup.hStdInput);
    CloseHandle(startup.hStdOutput);
    CloseHandle(startup.hStdError);
    free(wide);
    ARRAY_FREE(&line);
    return has_started;
}

static void CALLBACK on_signalled(void *watch, BOOLEAN timed_out)
{
    (void)timed_out;
    uv_async_send(&((struct watch *)watch)->doorbell);
}

static void on_closed(uv_handle_t *doorbell)
{
    struct watch *watch = doorbell->data;
    CloseHandle(watch->job);
    free(watch);
}

static void on_ended(uv_async_t *doorbell)
{
    struct watch *watch = doorbell->data;
    DWORD status = 0;
    UnregisterWaitEx(watch->wait, INVALID_HANDLE_VALUE);
    GetExitCodeProcess(watch->process, &status);
    CloseHandle(watch->process);
    uv_close((uv_handle_t *)doorbell, on_closed);
    watch->on_exit(watch->child, status, 0);
}

HANDLE suspended_start(struct launch *launch, uv_loop_t *loop)
{
    PROCESS_INFORMATION created;
    HANDLE job = create_job();
    if (!job)
        return NULL;
    if (!create_process(launch, job, &created)) {
        CloseHandle(job);
        return NULL;
    }
    struct watch *watch = array_allocate(1, sizeof *watch);
    *watch = (struct watch){.process = created.hProcess,
                            .job = job,
                            .child = launch->child,
                            .on_exit = launch->on_exit};
    uv_async_init(loop, &watch->doorbell, on_ended);
    uv_unref((uv_handle_t *)&watch->doorbell);
    watch->doorbell.data = watch;
    if (!RegisterWaitForSingleObject(&watch->wait, created.hProcess, on_signalled, watch, INFINITE,
                                     WT_EXECUTEONLYONCE)) {
        TerminateProcess(created.hProcess, 1);
        CloseHandle(created.hProcess);
        CloseHandle(created.hThread);
        uv_close((uv_handle_t *)&watch->doorbell, on_closed);
        return NULL;
    }
    launch->child->loop = loop;
    launch->child->pid = (int)created.dwProcessId;
    launch->has_started = true;
    return created.hThread;
}
