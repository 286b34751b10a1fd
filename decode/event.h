/* The one vocabulary. Every source speaks in these events, and every figure is made of them.
 *
 * A number that is written out is stored in recordings, and never changes. A new one takes the next
 * that is free, and a line in tests/unit/stored_numbers_test.c. */
#pragma once

#include "decode/hwp/vocabulary.h"
#include "decode/power/vocabulary.h"
#include "decode/support/array.h"

/* A processor's lane has its id. A reader refuses a chunk with any lane that it does not know. */
enum lane_id {
    CPU_ALL = 8192,      /* the lane that is idle while every processor is */
    CPU_PLATFORM = 8193, /* the lane of the whole platform's idle states, and of shared gauges */
    LANE_MEMORY = 8194,  /* samples of memory, as decode/heap/vocabulary.h describes them */
    LANE_LIMIT,
};

enum {
    CPU_LIMIT = CPU_ALL, /* processor ids lie below this, and may be sparse */
    STATE_LIMIT = 16,
    STATE_NONE = 0xff, /* idle in a state that the source does not name */
    BUCKET_LIMIT_COUNT = 63,
    TEXT_LIMIT_BYTES = 1024,
};

/* What a lane is doing. Idle state i is ACTIVITY_STATE + i. */
enum activity {
    ACTIVITY_BUSY = 0,
    ACTIVITY_UNKNOWN = 1,
    ACTIVITY_OFFLINE = 2, /* by itself, or with the whole machine in a suspension */
    ACTIVITY_IDLE = 3,    /* in a state that is not known */
    ACTIVITY_STATE = 4,
    ACTIVITY_COUNT = ACTIVITY_STATE + STATE_LIMIT,
};

enum basis {
    BASIS_NONE = 0,
    BASIS_TRANSITIONS = 1,
    BASIS_CONTEXT_SWITCHES = 2,
    BASIS_COUNTERS = 3,
    BASIS_SAMPLES = 4, /* a profiler's, of each CPU */
    BASIS_COUNT
};
enum system { SYSTEM_UNKNOWN = 0, SYSTEM_LINUX = 1, SYSTEM_WINDOWS = 2 };
enum loss_cause { LOSS_DROPPED = 0, LOSS_BROKEN_CHAIN = 1, LOSS_CUT = 2 };

/* What ended an idle period. It is the low bits of a waker's id. */
enum cause {
    CAUSE_UNKNOWN = 0,
    CAUSE_TIMER = 1,
    CAUSE_THREAD = 2,
    CAUSE_INTERRUPT = 3,
    CAUSE_DPC = 4,
    CAUSE_IPI = 5,
    CAUSE_TICK = 6,
    CAUSE_COUNT,
};

/* The low bits of a routine's id. */
enum routine_kind {
    ROUTINE_CALLBACK = 0, /* of a timer or an IPI; the others are logged with their lengths */
    ROUTINE_DPC = 1,
    ROUTINE_ISR = 2,
    ROUTINE_IPI = 3,
    ROUTINE_IRQ = 4,
    ROUTINE_SOFTIRQ = 5,
    /* These two run on a thread, which may block or be pre-empted. */
    ROUTINE_PASSIVE_ISR = 6,
    ROUTINE_THREADED_DPC = 7,
    ROUTINE_KIND_COUNT,
};

/* Above those bits is a serial number: zero for an id that needs no fact, and all ones for those
 * that a full table had to count together. */
enum { ID_KIND_BITS = 3, ID_KIND_MASK = 7, ID_SERIAL_OTHERS = (1 << 23) - 1 };

/* A silence is told again this often while it lasts. */
#define SILENCE_CHECK_NS (250 * NS_PER_MS)

enum interrupt_role {
    ROLE_PLAIN,
    ROLE_CLOCK,
    ROLE_TIMER,
    ROLE_PROFILER,
    ROLE_IRQ_WORK, /* only its start is logged, so it has no length and is never stored */
};
enum ready_context { READY_UNSURE, READY_BY_THREAD, READY_BY_INTERRUPT };

/* Bits of ipi.flags, which are never stored. */
enum {
    IPI_KNOWS_SENDER = 1 << 0,   /* a `by_tid` of zero means that no thread sent it */
    IPI_HIDES_ADDRESS = 1 << 1,  /* the address must reach no output */
    IPI_WITHOUT_VECTOR = 1 << 2, /* the target polls or waits in MWAIT, so a store woke it */
};

/* Bits of walk.flags, which are never stored. */
enum walk_flag {
    WALK_HAS_KERNEL_HALF = 1 << 0,
    WALK_HAS_USER_HALF = 1 << 1,
    WALK_IS_CUT = 1 << 2,      /* at the most frames that the system takes */
    WALK_IS_DOUBTFUL = 1 << 3, /* its key may have stood for other frames */
};

/* What a capture has been seen to hold of the causes of wake-ups. */
enum evidence_bit {
    EVIDENCE_SWITCHES = 1 << 0,
    EVIDENCE_READYING = 1 << 1,
    EVIDENCE_TIMERS = 1 << 2,
    EVIDENCE_INTERRUPTS = 1 << 3,
};

/* A note replaces the one before it with the same topic. They are shown in this order. */
enum note_topic {
    NOTE_NO_IDLE = 0, /* why the capture has no idle figures */
    NOTE_STOPPED = 1,
    NOTE_DAMAGED = 2,
    NOTE_CUT = 3,
    NOTE_LAYOUT = 4,
    NOTE_DISAGREEMENT = 5,
    NOTE_BROKEN_CHAIN = 6,
    NOTE_FALLBACK = 7,
    NOTE_PROVIDER = 8,
    NOTE_FILE_DAMAGED = 9, /* these two are about the recording being read, not its capture */
    NOTE_FILE_CUT = 10,
    NOTE_NO_WAKERS = 11,
    NOTE_FEWER_CAUSES = 12,
    NOTE_NO_HWP = 13,
    NOTE_HEAP = 14,
    NOTE_PT = 15,
    NOTE_PT_IMPORT = 16,
    NOTE_FILTERED = 17,     /* the trace lacks most threads' switches; this one is shown first */
    NOTE_NO_NAMES = 18,     /* why addresses lack their names */
    NOTE_FILE_REST = 19,    /* what follows the capture in the file being read; never recorded */
    NOTE_SYMBOL_FILES = 20, /* those that are of another build, damaged or out of reach */
    NOTE_NO_RUNNING = 21,   /* why the capture does not say who ran */
    NOTE_RUNNING = 22,      /* what its figures of who ran leave out */
    NOTE_STACKS = 23,       /* what went wrong with the threads' stacks */
    NOTE_STACKS_FULL = 24,  /* their table has filled */
    NOTE_NO_POWER = 25,     /* why nothing of power was collected at all */
    NOTE_NO_ENERGY = 26,    /* why the capture has no zones, or lacks some */
    NOTE_NO_RESIDENCY = 27, /* the same for the hardware's own residency */
    NOTE_NO_DELIVERED = 28, /* the same for APERF and MPERF */
    NOTE_BATTERY = 29,      /* what went wrong with reading it */
    NOTE_NO_DISCHARGE = 30, /* why a battery that discharges has no watts */
    NOTE_TOPIC_COUNT,
};

/* Bits of idle_enter.properties. */
enum idle_property { IDLE_EXPECTS_INTERRUPT = 1 << 0, IDLE_CLOCK_OWNER = 1 << 3 };

/* A stored kind has seven bits. */
enum { STORED_KIND_LIMIT = 128 };

/* decode/schema.c has the traits and the stored fields of each. Their order means nothing. */
enum event_kind {
    /* What happened, in time order. Older readers take 9 for a kind that was never written. */
    EVENT_CPU_STATE = 1, /* the lane is found in this activity; when that began was not seen */
    EVENT_IDLE_ENTER = 2,
    EVENT_IDLE_EXIT = 3,
    EVENT_LOSS = 4,        /* the lane is unknown until its next event */
    EVENT_IDLE_SAMPLE = 5, /* polled totals for the span that starts now */
    EVENT_IDLE_TARGET = 6,
    EVENT_IDLE_SELECTION = 7,
    EVENT_IDLE_VETO = 8, /* follows its selection, deepest candidate first */
    EVENT_COORDINATED_IDLE = 10,
    EVENT_EXIT_LATENCY = 11,
    EVENT_DEEP_IDLE = 12,
    EVENT_DEEP_IDLE_FIELD = 13, /* follows its event */
    EVENT_INTERRUPT = 15,       /* at its end */
    EVENT_SILENCE = 16,         /* the CPU was asked to wake this long ago, and has not answered */
    EVENT_HWP_REQUEST = 24,
    EVENT_HWP_DOMAIN_REQUEST = 25, /* on CPU 0's lane */
    EVENT_MEASURE = 26,
    EVENT_UTILITY = 27,       /* of the span since the one before */
    EVENT_CONCURRENCY = 28,   /* time that a park node spent with so many busy cores */
    EVENT_MEMORY_SAMPLE = 32, /* see decode/heap/vocabulary.h */
    EVENT_MEMORY_VALUE = 33,  /* follows its sample, by id */
    EVENT_GAUGE = 34,         /* a sampled value; see decode/gauge.h */
    EVENT_RUN = 35,           /* these three are described in decode/running/vocabulary.h */
    EVENT_USAGE = 36,
    EVENT_BUSY_PART = 37,
    EVENT_STACK_COUNT = 38, /* see decode/stacks/thread_stacks.h */
    EVENT_GAUGE_MEAN = 39,  /* over the span that ends with it; see decode/gauge.h */
    EVENT_BATTERY = 40,     /* of all batteries together, on the platform's lane */

    /* Facts. They may come at any time, and may carry a text. */
    FACT_CAPTURE = 64, /* text: the host's name */
    FACT_BASIS = 65,   /* text: the collector's name */
    FACT_COUNTS = 66,
    FACT_NOTE = 67,
    FACT_CPU = 68,
    FACT_CPU_NUMBER = 69,
    FACT_CPU_CLASS = 70,
    FACT_CPU_MODEL = 71,
    FACT_IDLE_DRIVER = 72,
    FACT_IDLE_STATE = 73,     /* the OS's table */
    FACT_FIRMWARE_STATE = 74, /* the firmware's table */
    FACT_BUCKET_LIMIT = 75,
    FACT_VETO_NAME = 76,
    FACT_ACCOUNT = 77, /* the kernel's own totals since boot */
    FACT_ACCOUNT_BUCKET = 78,
    FACT_DEEP_IDLE_NAME = 79,
    FACT_PROCESS = 80,
    FACT_THREAD = 81,
    FACT_IMAGE = 82,
    FACT_MARK = 83,
    FACT_SYMBOL = 84, /* text: as decode/stacks/names.h writes it */
    FACT_WAKER = 85,  /* text: the process and the thread, on a line each, if no facts name them */
    FACT_ROUTINE = 86,
    FACT_ROUTINE_NAME = 87, /* for one that has a number in place of an address */
    FACT_EVIDENCE = 88,
    FACT_OWN_PROCESS = 89,
    FACT_DUMP = 90, /* one item of decode/dump/items.h */
    FACT_HWP = 91,  /* the capture has such events */
    FACT_NOMINAL = 92,
    FACT_CAPABILITY = 93,
    FACT_DOMAIN = 94,
    FACT_CONCURRENCY = 95, /* a park node's totals since boot, when first seen */
    FACT_LONG_CAP = 96,
    FACT_HEAP_TARGET = 97,   /* text: the program's name and any remarks, on a line each */
    FACT_HEAP_STACK = 98,    /* text: as decode/stacks/stack.h writes it */
    FACT_SUSPENSION = 99,    /* every lane is offline for its length */
    FACT_EPP_VALUES = 100,   /* what the kernel means by each of its names */
    FACT_INLINED = 101,      /* a function within a FACT_SYMBOL's, with the same text */
    FACT_MODULE = 102,       /* of some FACT_SYMBOL; text: its name and its build identity */
    FACT_RUNNING = 103,      /* the capture says who ran */
    FACT_THREAD_STACK = 104, /* text: as decode/stacks/stack.h writes it */
    FACT_STACK_TARGET = 105, /* text: what the user should know of its state */
    FACT_CALLERS = 106,      /* outer frames that threads' stacks share; text: as for those */
    FACT_PAST_TAKING = 107,  /* a span, now over, in which a target's stacks were taken */
    FACT_ZONE = 108,         /* text: the system's own name for it */
    FACT_WATTS_BASIS = 109,

    /* The rest end in the pipeline, and are never stored. */
    EVENT_SWITCH = STORED_KIND_LIMIT, /* reduced into idle events and runs */
    EVENT_RUNNER,          /* the CPU is found with this thread, or with an unknown one */
    EVENT_SWITCH_REST,     /* only switches from the idle thread are logged, or all again */
    EVENT_CPU_SAMPLE,      /* a profiler's */
    EVENT_SAMPLE_INTERVAL, /* theirs from now on */
    EVENT_PLATFORM_ENTER,  /* becomes an idle entry on the platform's lane */
    /* These are reduced into one waker for each idle exit. */
    EVENT_READY,
    EVENT_TIMER,
    EVENT_CLOCK_TICK,
    EVENT_IPI_SEND,
    EVENT_THREAD_START,
    EVENT_THREAD_NAME,
    EVENT_THREAD_END,
    EVENT_DRIVER_END,     /* its addresses may be another's from now on */
    EVENT_FRAMEWORK_CALL, /* it has an interrupt's kind and address */
    /* These are reduced into the stacks of threads. */
    EVENT_WALK,
    EVENT_THREAD_OWNER, /* its `lifetime` says which process the thread is of */
    /* These are reduced into requests. */
    EVENT_REGISTER,
    EVENT_SETUP,
    EVENT_AUTONOMY,
    /* These are on CPU_ALL. The whole machine sleeps or hibernates between the first two. */
    EVENT_SUSPEND,
    EVENT_RESUME,
    EVENT_ONE_IDLE_STATE, /* every sleep is in state 0, seen or not */
    EVENT_KIND_LIMIT,
};

/* An id of zero is unknown; the others are the OS's id plus one. */
struct cpu_place {
    uint32_t core, cache, node, package;
};

struct counts {
    uint64_t lost, undecoded, late;
};

/* A histogram has one more cell than limits: cell i holds limits[i-1] <= length < limits[i]. */
struct buckets {
    size_t count;
    int64_t limits_ns[BUCKET_LIMIT_COUNT];
};

struct event {
    int64_t time_ns; /* from the start of the capture */
    uint16_t cpu;
    uint8_t kind;
    uint8_t ended;  /* a fact that stops holding at this time */
    uint16_t about; /* an HWP event's CPU, until the reducer moves it from the one that
                       logged it */
    union {
        /* clang-format off */
        uint64_t words[3];
        struct { uint8_t activity; } cpu_state;
        struct { uint8_t state, failed, predicted, wake_reason; uint16_t properties;
                 int64_t expected_ns; } idle_enter;
        /* From a switch: the thread that runs next, and one more than the last state entered. */
        struct { uint8_t state, failed, last_state; uint32_t status, next_tid;
                 uint32_t waker, timer_period_us; } idle_exit;
        struct { uint8_t cause; } loss;
        struct { uint8_t state, counted; uint32_t periods; int64_t span_ns, idle_ns; } sample;
        struct { uint8_t state, old_state; } target;
        struct { uint8_t platform; uint32_t state; } selection;
        struct { uint8_t platform; uint32_t reason; } veto;
        struct { uint8_t state; } platform_enter;
        struct { uint8_t entering; uint32_t state; } coordinated;
        struct { uint8_t valid, platform_state, processor_state;
                 int64_t return_ns, total_ns; } exit_latency;
        struct { uint8_t entering, field; uint64_t value; } deep_idle;
        /* A thread that leaves while runnable was pre-empted, or yielded. */
        struct { uint32_t old_tid, new_tid; uint8_t last_state, old_is_runnable; } context_switch;
        struct { uint8_t begins; } switch_rest;
        struct { uint32_t tid; uint8_t is_unknown, cause; } runner; /* the last is a loss's */
        struct { uint64_t address; uint32_t tid; uint8_t is_in_interrupt; } cpu_sample;
        struct { int64_t length_ns; } sample_interval;
        /* A decoder gives the kind, the role and the address; they are stored as `routine`. */
        struct { uint8_t kind, role; uint32_t routine; int64_t length_ns;
                 uint64_t address; } interrupt;
        struct { int64_t length_ns; uint8_t is_over; } silence;
        struct { uint32_t tid, by_tid; uint8_t context; } ready;
        /* The address is its callback's, and must reach no output. Only Linux tells the thread. */
        struct { uint64_t address; uint32_t interrupted_tid; } timer;
        /* The address is its callback's, or else with `kind` that of the interrupt that sent it. */
        struct { uint64_t targets, address; uint32_t by_tid; uint16_t first_cpu;
                 uint8_t kind, flags; } ipi;
        /* `frames` is their number, as decode/stacks/walks.h gives it. */
        struct { int64_t occasion_ns; uint32_t tid, pid, frames; uint8_t flags; } walk;
        struct { uint32_t tid, pid, parent_tid; } lifetime;
        struct { uint32_t tid, pid; char text[16]; } name; /* zeros pad the text */
        struct hwp_request request;
        /* An estimate gives way for good to the first exact one. */
        struct { uint8_t measure, is_estimate, is_percent_of_nominal; uint32_t value; } measure;
        /* The times have no known unit. The percentage is held plus one. */
        struct { uint64_t busy, idle; uint32_t span_us; uint16_t delivered_percent; } utility;
        /* A decoder gives the total since boot, and the difference is stored. */
        struct { uint16_t busy_cores; uint64_t ticks; } concurrency;
        /* `package` is held plus one. It and the CPU's scale are zero where they are not known. */
        struct { uint64_t value; uint32_t address; uint16_t package, nominal_mhz;
                 uint32_t level_khz; uint8_t nominal_level, highest_level; } msr;
        /* What a rundown says of a CPU. Zero says nothing; the last two are held plus one. */
        struct { uint32_t nominal_mhz; uint8_t is_not_intel, domain_is_guess, implementation;
                 uint16_t domain; } setup;
        struct { uint8_t is_on; } autonomy;
        /* Only a mean has the last two. */
        struct { uint8_t gauge; uint16_t id; uint32_t steps; int64_t span_ns, weight_ns; } gauge;
        /* What it holds, and the share of its capacity that this is, are each held plus one. */
        struct { uint8_t status; uint16_t charge_permille; uint32_t energy_mwh; } battery;
        struct { uint32_t thread; uint8_t woke, is_unknown; } run;
        struct { uint32_t thread, wakeups; int64_t span_ns, cpu_ns; } usage;
        struct { uint32_t id, count, samples; int64_t span_ns; } stack_count;
        struct { uint32_t target; uint8_t complete, tells_shared; uint16_t cost_permille;
                 int64_t taken_ns; uint64_t allocated_bytes; } memory_sample;
        /* A stack has blocks and allocations; a process has the second when it was first seen. */
        struct { uint32_t id; union { uint32_t blocks, born_s; }; uint64_t bytes;
                 union { uint64_t allocations, data_bytes; }; } memory_value;

        struct { uint8_t system; uint32_t os_build; uint64_t start_unix_ns; } capture;
        struct { uint8_t basis; } basis;
        struct counts counts;
        struct { uint8_t topic; } note;
        struct cpu_place place;
        struct { uint16_t group; uint8_t number; } number;
        struct { uint32_t rank; uint8_t is_low_power; } cpu_class; /* a higher rank is faster */
        /* `off_by_default` is held plus one, for a state that can be disabled. */
        struct { uint8_t index, type, off_by_default; int64_t latency_ns, break_even_ns; } state;
        struct { uint8_t index, type; uint32_t power_mw; int64_t latency_ns; } firmware;
        struct { uint8_t index, count; int64_t limit_ns; } bucket;
        struct { uint8_t state; uint32_t transitions, failed, beyond; int64_t total_ns; } account;
        struct { uint8_t state, bucket; uint32_t count; int64_t total_ns; } account_bucket;
        struct { uint32_t pid, parent_pid; } process;
        struct { uint32_t pid, command_pid; } own; /* the second is zero when not known */
        struct { uint32_t tid, pid; } thread;
        struct { uint64_t base, size; uint32_t pid; } image;
        struct { int64_t at_ns; } mark;
        /* The hardware's own count of its time asleep is held plus one. A resume brings it. */
        struct { int64_t at_ns, length_ns, hardware_ns; } suspension;
        struct { uint16_t id, package; uint8_t kind; } zone; /* `package` is held plus one */
        struct { uint8_t basis; } watts_basis;
        struct { uint16_t item; uint32_t index; uint64_t value; } dump;
        /* Process 0 is the kernel. `offset` is from the start of the module. */
        struct { uint64_t address, offset; uint32_t pid, line; } symbol;
        /* Depth 1 is inlined into the symbol's own function, and depth 2 into that one. */
        struct { uint64_t address; uint32_t pid, line; uint8_t depth; } inlined;
        struct { uint64_t base, size; uint32_t pid, timestamp; } module;
        /* `woken` is the number of the thread that it made ready, or zero. */
        struct { uint32_t id, tid, pid, routine, woken; } waker;
        struct { uint32_t id; uint8_t kind, is_profiler; uint64_t address; } routine;
        struct { uint32_t seen; } evidence;
        struct { uint32_t mhz; } nominal;
        struct { uint8_t lowest, efficient, nominal, highest; } capability;
        union { uint8_t values[EPP_NAME_COUNT];
                struct { uint8_t performance, balance_performance, balance_power, power; }; } epp;
        struct { uint16_t id; } domain;
        struct { uint32_t seconds; } long_cap;
        struct { uint32_t id, pid, sample_bytes; uint8_t method, state, approximate; } heap_target;
        struct { uint32_t target, id, symbol_pid; uint8_t kind; } heap_stack;
        /* With `lacks_cpus`, a thread's time lies on the first lane, wherever it ran. */
        struct { uint8_t basis, counts_wakeups, lacks_cpus; } running;
        struct { uint32_t id, thread, symbol_pid, callers; uint8_t flaw, has_ip; } thread_stack;
        struct { uint32_t id, callers; } callers;
        /* A `pid` of zero is the whole machine, and a `tid` of zero the whole process. */
        struct { uint32_t pid, tid; uint8_t state; uint16_t cost_permille; } stack_target;
        struct { uint32_t pid, tid; int64_t from_ns, to_ns; } taking;
        /* clang-format on */
    };
};

struct event_list {
    struct event *items;
    size_t count, capacity;
};

struct event_sink {
    void (*take)(void *context, const struct event *event);
    void *context;
};

/* Takes one or more events of one CPU at a time, since a CPU logs in bursts. */
struct burst_sink {
    void (*take)(void *context, const struct event *events, size_t count);
    void *context;
};

/* An event whose fields are all zero. */
static inline struct event event_make(enum event_kind kind, unsigned cpu, int64_t time_ns)
{
    return (struct event){.time_ns = time_ns, .cpu = (uint16_t)cpu, .kind = (uint8_t)kind};
}

/* The same in place, which is faster: a literal is built on the stack and copied, and that stalls.
 */
static inline struct event *event_reset(struct event *event, enum event_kind kind, unsigned cpu,
                                        int64_t time_ns)
{
    *event = (struct event){0};
    event->time_ns = time_ns;
    event->cpu = (uint16_t)cpu;
    event->kind = (uint8_t)kind;
    return event;
}

/* Appends an event whose fields are all zero. The address holds until the list next grows. */
static inline struct event *event_add(struct event_list *list, enum event_kind kind, unsigned cpu,
                                      int64_t time_ns)
{
    return event_reset(ARRAY_PUSH(list), kind, cpu, time_ns);
}

static inline uint8_t state_index(uint32_t os_index)
{
    return os_index < STATE_LIMIT ? (uint8_t)os_index : STATE_NONE;
}

static inline uint8_t activity_of_state(uint8_t state)
{
    return state < STATE_LIMIT ? (uint8_t)(ACTIVITY_STATE + state) : ACTIVITY_IDLE;
}

/* Whether nothing else runs on the CPU from the routine's start to its end, but other interrupts.
 */
static inline bool holds_cpu(unsigned routine_kind)
{
    return routine_kind != ROUTINE_PASSIVE_ISR && routine_kind != ROUTINE_THREADED_DPC;
}

/* Such a basis tells how much of a span was idle, but not when: it has no periods or lengths. */
static inline bool gives_only_shares(enum basis basis)
{
    return basis == BASIS_COUNTERS || basis == BASIS_SAMPLES;
}

static inline bool tells_states(enum basis basis)
{
    return basis != BASIS_CONTEXT_SWITCHES && basis != BASIS_SAMPLES;
}

static inline bool is_idle(unsigned activity)
{
    return activity >= ACTIVITY_IDLE;
}
