/* The process that does the stepping. */
#include "sources/linux/pt/stepper.h"

#include "decode/pt/blob.h"
#include "decode/pt/encoder.h"
#include "decode/pt/instruction.h"
#include "sources/files/io.h"
#include "sources/pt/modules.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

enum { TICK_US = 50 * 1000, SYNC_PERIOD_BYTES = 2048, PENDING_LIMIT = 64 };
enum { TRAP_FLAG = 0x100, CODE_SEGMENT_32_BIT = 0x23, PUSHF = 0x9c, POPF = 0x9d };
/* A system call that will be made again holds one of these meanwhile. */
enum {
    FIRST_RESTART_ERROR = 512,
    NO_SUCH_CALL_ERROR = 515,
    LAST_RESTART_ERROR = 516,
    SYSTEM_CALL_BYTES = 2
};

struct stepper {
    struct step_order order;
    pid_t tid;
    struct pt_snapshot *snapshot;
    struct file_view memory;
    struct encoder encoder;
    struct user_regs_struct registers;
    uint64_t deadline_ns, done, last_address;
    int signal; /* to be passed on as the thread next runs */
    bool is_stopped, is_gone;
    const char *ending; /* why it ended early */
};

static volatile sig_atomic_t has_ticked, is_told_to_end;

static void on_signal(int number)
{
    has_ticked = true;
    is_told_to_end |= number != SIGALRM;
}

static void send_chunk(void *context, struct chunk chunk)
{
    (void)context;
    io_write(STDIN_FILENO, AT_CURRENT_POSITION, chunk.bytes, chunk.size);
}

/* It must never wait for waketop while it holds the thread. */
static void tick(struct stepper *self)
{
    struct bytes out = {0};
    has_ticked = false;
    chunk_begin(&out);
    bytes_put_varint(&out, self->done);
    struct chunk progress = chunk_finish(&out, CHUNK_STEP_PROGRESS);
    send(STDIN_FILENO, progress.bytes, progress.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    ARRAY_FREE(&out);
    if (is_told_to_end || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0)
        self->ending = "it was cancelled";
    else if (uv_hrtime() > self->deadline_ns)
        self->ending = "its time was up";
}

/* False when a tick came first, or the thread is no more. */
static bool await_stop(struct stepper *self, int *status)
{
    pid_t found = waitpid(self->tid, status, __WALL);
    self->is_stopped = found > 0 && WIFSTOPPED(*status);
    self->is_gone = found > 0 ? !self->is_stopped : errno != EINTR;
    return self->is_stopped;
}

static void resume(struct stepper *self, enum __ptrace_request how)
{
    ptrace(how, self->tid, 0, (long)self->signal);
    self->signal = 0;
    self->is_stopped = false;
}

static uint64_t next_address(const struct user_regs_struct *registers)
{
    int64_t error = -(int64_t)registers->rax;
    bool restarts = (int64_t)registers->orig_rax >= 0 && error >= FIRST_RESTART_ERROR &&
                    error <= LAST_RESTART_ERROR && error != NO_SUCH_CALL_ERROR;
    return registers->rip - (restarts ? SYSTEM_CALL_BYTES : 0);
}

/* Before the instruction runs, while its code is sure to be there. */
static void fetch_code(struct stepper *self, uint64_t address)
{
    uint8_t page[CODE_PAGE_BYTES];
    for (uint64_t at = address - address % sizeof page; at < address + INSTRUCTION_LIMIT_BYTES;
         at += sizeof page) {
        if (pt_snapshot_code_at(self->snapshot, at))
            continue;
        pt_snapshot_add_code(self->snapshot, at, page,
                             self->memory.read_at(self->memory.context, at, page, sizeof page));
        if (!pt_snapshot_module_at(self->snapshot, address))
            pt_add_live_modules(self->snapshot, (uint32_t)self->tid);
    }
}

static int opcode_at(const struct stepper *self, uint64_t address)
{
    uint8_t bytes[2] = {0};
    pt_snapshot_read_code(self->snapshot, address, bytes, sizeof bytes);
    return bytes[0] == 0x66 ? bytes[1] : bytes[0];
}

static void clear_trap_flag(struct stepper *self)
{
    if (ptrace(PTRACE_GETREGS, self->tid, 0, &self->registers) == 0 &&
        self->registers.eflags & TRAP_FLAG) {
        self->registers.eflags &= ~(uint64_t)TRAP_FLAG;
        ptrace(PTRACE_SETREGS, self->tid, 0, &self->registers);
    }
}

/* A program that saves its flags must not save our trap flag. And after it has loaded them, the
 * kernel takes the flag for the program's own until stepping has been turned off once. */
static void hide_trap_flag(struct stepper *self, uint64_t address)
{
    int opcode = opcode_at(self, address);
    if (opcode == PUSHF) {
        long saved = ptrace(PTRACE_PEEKDATA, self->tid, self->registers.rsp, 0);
        ptrace(PTRACE_POKEDATA, self->tid, self->registers.rsp, saved & ~(long)TRAP_FLAG);
    } else if (opcode == POPF) {
        clear_trap_flag(self);
        ptrace(PTRACE_INTERRUPT, self->tid, 0, 0);
        resume(self, PTRACE_CONT);
    }
}

static void count_instruction(struct stepper *self, uint64_t address, unsigned bits)
{
    struct instruction instruction;
    /* A string instruction traps once for each repeat, and PT shows it once. */
    if (address == self->last_address &&
        instruction_at(self->snapshot, address, bits, &instruction) &&
        instruction.transfer == TRANSFER_NONE)
        return;
    encoder_add(&self->encoder, address, bits);
    self->last_address = address;
    self->done++;
}

static bool is_step_trap(const siginfo_t *signal)
{
    return signal->si_signo == SIGTRAP &&
           (signal->si_code == TRAP_TRACE || signal->si_code == TRAP_BRKPT);
}

/* How ptrace says that a step has entered a signal's handler. */
static bool is_handler_entry(const siginfo_t *signal)
{
    return signal->si_signo == SIGTRAP && signal->si_code == SIGTRAP;
}

static void take_stop(struct stepper *self, int status)
{
    uint64_t address = next_address(&self->registers);
    unsigned bits = self->registers.cs == CODE_SEGMENT_32_BIT ? 32 : 64;
    int event = status >> 16;
    siginfo_t signal = {0};
    if (event == PTRACE_EVENT_EXIT || event == PTRACE_EVENT_EXEC) {
        self->ending =
            event == PTRACE_EVENT_EXIT ? "the thread ended" : "the process began another program";
        struct instruction last;
        if (instruction_at(self->snapshot, address, bits, &last) &&
            last.transfer == TRANSFER_FAR_CALL)
            count_instruction(self, address, bits);
        return;
    }
    ptrace(PTRACE_GETREGS, self->tid, 0, &self->registers);
    if (event == PTRACE_EVENT_STOP) {
        if (WSTOPSIG(status) != SIGTRAP && !self->order.is_held)
            self->ending = "the process was stopped";
        return;
    }
    ptrace(PTRACE_GETSIGINFO, self->tid, 0, &signal);
    if (is_step_trap(&signal)) {
        self->order.is_held = false;
        count_instruction(self, address, bits);
        hide_trap_flag(self, address);
    } else if (is_handler_entry(&signal)) {
        encoder_suspend(&self->encoder, address);
        self->last_address = 0;
    } else if (signal.si_signo != SIGCONT || signal.si_pid != getpid()) {
        self->signal = signal.si_signo;
    }
}

static bool has_trap_pending(const struct stepper *self)
{
    siginfo_t pending[PENDING_LIMIT];
    struct __ptrace_peeksiginfo_args which = {0, 0, PENDING_LIMIT};
    long count = ptrace(PTRACE_PEEKSIGINFO, self->tid, &which, pending);
    while (count > 0 && !is_step_trap(&pending[count - 1]))
        count--;
    return count > 0;
}

/* A step that was under way may still have its trap to deliver, which would kill the process. */
static void let_go(struct stepper *self)
{
    int status;
    if (!self->is_stopped)
        ptrace(PTRACE_INTERRUPT, self->tid, 0, 0);
    while (!self->is_gone && (!self->is_stopped || has_trap_pending(self))) {
        siginfo_t signal = {0};
        if (self->is_stopped)
            resume(self, PTRACE_CONT);
        if (await_stop(self, &status) && status >> 16 == 0 &&
            ptrace(PTRACE_GETSIGINFO, self->tid, 0, &signal) == 0 && !is_step_trap(&signal) &&
            !is_handler_entry(&signal))
            self->signal = signal.si_signo;
    }
    clear_trap_flag(self);
    resume(self, PTRACE_DETACH);
}

static bool attach(struct stepper *self, struct fault *fault)
{
    const struct listed_thread *thread = &self->order.target.thread;
    if (ptrace(PTRACE_SEIZE, self->tid, 0, PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC) == 0) {
        ptrace(PTRACE_INTERRUPT, self->tid, 0, 0);
        if (self->order.is_held)
            kill(self->tid, SIGCONT);
        return true;
    }
    if (errno == ESRCH)
        return fault_set(fault, "Thread %" PRIu32 " of %s has ended.", thread->tid,
                         thread->process);
    return fault_set(fault,
                     "Thread %" PRIu32
                     " of %s cannot be stepped (ptrace: %s). Run waketop with sudo; "
                     "if you did, the thread has ended or a debugger holds it.",
                     thread->tid, thread->process, strerror(errno));
}

static bool step(struct stepper *self, struct fault *fault)
{
    if (!attach(self, fault))
        return false;
    while (!self->ending && !self->is_gone && self->done < self->order.count) {
        int status;
        if (self->is_stopped) {
            fetch_code(self, next_address(&self->registers));
            resume(self, PTRACE_SINGLESTEP);
        }
        if (await_stop(self, &status))
            take_stop(self, status);
        if (has_ticked && !self->ending)
            tick(self);
    }
    if (self->done > 0)
        encoder_suspend(&self->encoder, next_address(&self->registers));
    const char *ending = self->ending ? self->ending : self->is_gone ? "the thread ended" : NULL;
    let_go(self);
    if (self->done == 0)
        return fault_set(
            fault,
            "Thread %d of %s ran no instruction before stepping ended: %s. A thread that "
            "sleeps has nothing to show; choose a busy one.",
            self->tid, self->order.target.thread.process, ending);
    if (self->done < self->order.count)
        pt_snapshot_remark(self->snapshot,
                           "Stepping ended after %" PRIu64 " of %" PRIu64 " instructions: %s.",
                           self->done, self->order.count, ending);
    encoder_finish(&self->encoder, self->snapshot);
    return true;
}

/* A module's contents_path is left out, since it may last only as long as this process. */
static void send_result(struct stepper *self, const struct fault *fault)
{
    struct bytes out = {0};
    ARRAY_EACH (module, &self->snapshot->modules) {
        chunk_begin(&out);
        bytes_put_varint(&out, module->base);
        bytes_put_varint(&out, module->size);
        bytes_put(&out, &module->identity, sizeof module->identity);
        blob_put_text(&out, module->path);
        blob_put_text(&out, module->root ? module->root : "");
        send_chunk(NULL, chunk_finish(&out, CHUNK_STEP_MODULE));
    }
    chunk_begin(&out);
    blob_put_text(&out, fault->text);
    if (fault_is_set(fault))
        send_chunk(NULL, chunk_finish(&out, CHUNK_STEP_FAULT));
    else
        blob_send(self->snapshot, 1, (struct chunk_sink){send_chunk, NULL});
    ARRAY_FREE(&out);
}

/* Without SA_RESTART, so that each of them ends a wait for a thread that sleeps. */
static void catch_signals(void)
{
    static const int caught[] = {SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t none;
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaction(caught[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void stepper_run(void)
{
    struct stepper self = {.snapshot = pt_snapshot_create()};
    struct fault fault = {0};
    if (recv(STDIN_FILENO, &self.order, sizeof self.order, MSG_WAITALL) != sizeof self.order)
        _exit(EXIT_FAILURE);
    const struct pt_target *target = &self.order.target;
    prctl(PR_SET_NAME, "wt-stepper");
    catch_signals();
    self.tid = (pid_t)target->thread.tid;
    self.memory = os_memory_open(target->thread.tid);
    self.encoder =
        (struct encoder){self.snapshot, target->ring_bytes,
                         MIN(SYNC_PERIOD_BYTES, target->ring_bytes / 8), .filter = target->filter};
    self.deadline_ns = uv_hrtime() + (uint64_t)self.order.limit_ns;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, TICK_US}, {0, TICK_US}}, NULL);
    step(&self, &fault);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    send_result(&self, &fault);
    _exit(EXIT_SUCCESS);
}

#else

void stepper_run(void)
{
    _exit(EXIT_FAILURE);
}

#endif
