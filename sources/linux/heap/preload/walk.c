#include "sources/linux/heap/preload/walk.h"

#include "decode/stacks/return_site.h"
#include "sources/linux/heap/preload/frame_rules.h"
#include "sources/linux/heap/preload/modules.h"
#include "sources/linux/heap/preload/process.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* A rule and the high bits of its address make one word, so no reader sees half of one. */
enum {
    SET_BITS = 13,
    WAY_COUNT = 4,
    FRAME_WORD_BITS = 19,
    SAVED_BP_BITS = 8,
    KIND_BITS = 3,
    RULE_BITS = FRAME_WORD_BITS + SAVED_BP_BITS + KIND_BITS,
    ADDRESS_BITS = 64 - RULE_BITS + SET_BITS,
};

/* The kernel maps nothing else this near to the main thread's stack. */
#define MAIN_STACK_BYTES (64 * MIB)

enum { THREAD_DESCRIPTOR_WORDS = 256, PROBED_PAGE_LIMIT = 32 };

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier) */

static struct rules {
    _Atomic uint64_t ways[WAY_COUNT][1 << SET_BITS];
} * rules;
static size_t stack_size_word;

/* A thread's descriptor holds where its stack starts and then its size, in a place that differs
 * between releases. For the main thread the C library puts zero and the stack's end there. */
void walk_prepare(void)
{
    void *const *descriptor = __builtin_thread_pointer();
    for (size_t i = 1; i < THREAD_DESCRIPTOR_WORDS && !stack_size_word; i++)
        if (descriptor[i] == __libc_stack_end && !descriptor[i - 1])
            stack_size_word = i;
}

/* All from `sp` up to this is mapped. NULL on a coroutine's or a signal handler's own stack. */
static void *const *stack_end(void *const *sp)
{
    const uintptr_t *descriptor = __builtin_thread_pointer();
    if ((uintptr_t)__libc_stack_end - (uintptr_t)sp < MAIN_STACK_BYTES)
        return __libc_stack_end;
    if (!stack_size_word)
        return NULL;
    struct extent stack = {descriptor[stack_size_word - 1], descriptor[stack_size_word]};
    bool is_thread_s = stack.start && extent_holds(stack, sp) && extent_holds(stack, descriptor);
    return is_thread_s ? (void *const *)descriptor : NULL;
}

bool walk_begin(void)
{
    rules = process_renew_memory(rules, sizeof *rules, sizeof *rules);
    return rules != NULL;
}

static void forget_rules(void)
{
    for (size_t way = 0; way < WAY_COUNT; way++)
        for (size_t set = 0; set < 1 << SET_BITS; set++)
            if (atomic_load_explicit(&rules->ways[way][set], memory_order_relaxed))
                atomic_store_explicit(&rules->ways[way][set], 0, memory_order_relaxed);
}

/* Another module may be loaded where this one was. This sees every unloading, which a hook on
 * dlclose would not: the C library unloads its own modules. */
void walk_forget_module(const void *block)
{
    bool is_locked = take_lock(&process.table_lock);
    if (!is_locked || modules_forget(block))
        forget_rules();
    if (is_locked)
        drop_lock(&process.table_lock);
}

static uint32_t bits_of(uint64_t word, unsigned first, unsigned count)
{
    return (uint32_t)(word >> first) & ((1u << count) - 1);
}

/* It takes the first way, and the oldest of its set is forgotten. */
static void remember(uintptr_t address, struct frame_rule rule)
{
    if (rule.frame_words >> FRAME_WORD_BITS || rule.saved_bp_words >> SAVED_BP_BITS)
        return;
    uint64_t word = address >> SET_BITS << RULE_BITS |
                    (uint64_t)rule.kind << (FRAME_WORD_BITS + SAVED_BP_BITS) |
                    (uint64_t)rule.saved_bp_words << FRAME_WORD_BITS | rule.frame_words;
    for (size_t way = 0; way < WAY_COUNT && word; way++)
        word = atomic_exchange(&rules->ways[way][bits_of(address, 0, SET_BITS)], word);
}

/* Code that switches stacks often has wrong unwind data, which leads onto a guard page. So the
 * kernel is asked of each further page: a wait on a word that it cannot read fails as such. Returns
 * the new end, which may fall short. */
__attribute__((noinline)) static void *const *probe_pages(void *const *end, void *const *wanted)
{
    static const struct timespec at_once;
    int error = errno;
    if ((uintptr_t)wanted - (uintptr_t)end > (size_t)PROBED_PAGE_LIMIT * PAGE_BYTES)
        return end;
    while (end < wanted &&
           (syscall(SYS_futex, end, FUTEX_WAIT_PRIVATE, 0x5a5aa5a5, &at_once) == 0 ||
            errno == EAGAIN || errno == ETIMEDOUT))
        end += PAGE_BYTES / sizeof *end;
    errno = error;
    return end;
}

static bool is_trampoline(uintptr_t address)
{
    void *const *end = (void *const *)(address + RETURN_SITE_BYTES_AFTER);
    return probe_pages((void *const *)(address / PAGE_BYTES * PAGE_BYTES), end) >= end &&
           return_site_drops_one_word((const uint8_t *)address);
}

/* What an address that was only guessed points to may be unmapped at any moment. */
static struct frame_rule judge_by_code(uintptr_t address, bool is_guessed)
{
    enum return_site site = modules_examine(address);
    if (site != SITE_OUTSIDE_MODULES)
        return frame_rule_by_pointer(site == SITE_AFTER_CALL ? FRAME_UNKNOWN : FRAME_DOUBTFUL);
    return !is_guessed && is_trampoline(address) ? (struct frame_rule){FRAME_FROM_SP, 2, 0}
                                                 : frame_rule_by_pointer(FRAME_GENERATED);
}

/* Its steps follow one another, rather than call each other, to take little of the stack. */
__attribute__((noinline)) static struct frame_rule learn(uintptr_t address, bool is_locked,
                                                         bool is_guessed)
{
    if (!is_locked && !take_lock(&process.table_lock))
        return (struct frame_rule){.kind = FRAME_OUTERMOST};
    struct frame_rule rule = frame_rule_at(address, modules_note(address - 1));
    if (rule.kind == FRAME_DOUBTFUL)
        rule = judge_by_code(address, is_guessed);
    remember(address, rule);
    if (!is_locked)
        drop_lock(&process.table_lock);
    return rule;
}

__attribute__((always_inline)) static inline struct frame_rule
recall(const struct rules *known, uintptr_t address, bool is_locked, bool is_guessed)
{
    for (size_t way = 0; way < WAY_COUNT; way++) {
        uint64_t word = atomic_load_explicit(&known->ways[way][bits_of(address, 0, SET_BITS)],
                                             memory_order_relaxed);
        if (!UNLIKELY(word >> RULE_BITS != address >> SET_BITS))
            return (struct frame_rule){bits_of(word, FRAME_WORD_BITS + SAVED_BP_BITS, KIND_BITS),
                                       bits_of(word, 0, FRAME_WORD_BITS),
                                       bits_of(word, FRAME_WORD_BITS, SAVED_BP_BITS)};
    }
    return learn(address, is_locked, is_guessed);
}

struct walk_position {
    uintptr_t address;
    void *const *sp, *const *bp;
    void *const *end; /* of what is known to be readable */
    bool knows_stack; /* or else the stack may go on past that */
};

__attribute__((always_inline)) static inline struct walk_position place_of(struct caller caller)
{
    void *const *end = stack_end(caller.frame);
    return (struct walk_position){
        (uintptr_t)caller.frame[1], caller.frame + 2, caller.frame[0],
        end ? end : (void *const *)(((uintptr_t)&caller.frame[1] | (PAGE_BYTES - 1)) + 1),
        end != NULL};
}

/* Whether all from the frame up to this is readable. */
__attribute__((always_inline)) static inline bool reaches(struct walk_position *place,
                                                          const void *wanted)
{
    if (!UNLIKELY((void *const *)wanted > place->end))
        return true;
    if (!place->knows_stack)
        place->end = probe_pages(place->end, wanted);
    return (void *const *)wanted <= place->end;
}

/* Code is interrupted before an instruction, so its address is raised to look like a return's. */
__attribute__((always_inline)) static inline bool leave_signal(struct walk_position *place)
{
    const ucontext_t *context = (const ucontext_t *)place->sp;
    if (!reaches(place, &context->uc_mcontext.fpregs))
        return false;
    place->address = (uintptr_t)context->uc_mcontext.gregs[REG_RIP] + 1;
    place->sp = (void *const *)context->uc_mcontext.gregs[REG_RSP];
    place->bp = (void *const *)context->uc_mcontext.gregs[REG_RBP];
    place->end = stack_end(place->sp);
    place->knows_stack = true;
    return place->end != NULL;
}

/* Returns false at the last frame that can be found safely. */
__attribute__((always_inline)) static inline bool step_out(struct walk_position *place,
                                                           struct frame_rule rule)
{
    void *const *sp = place->sp + rule.frame_words, *const *bp = place->bp;
    if (UNLIKELY(rule.kind != FRAME_FROM_SP)) {
        if (rule.kind == FRAME_SIGNAL)
            return leave_signal(place);
        if (rule.kind == FRAME_OUTERMOST || bp < place->sp || (intptr_t)bp < 0 ||
            (uintptr_t)bp % sizeof *bp != 0 || !reaches(place, bp + 1))
            return false;
        sp = bp + rule.frame_words;
        if (rule.kind == FRAME_REALIGNED) {
            if (bp - rule.frame_words < place->sp)
                return false;
            sp = *(bp - rule.frame_words);
            place->bp = *bp;
        }
        if (sp <= place->sp)
            return false;
    }
    if (!reaches(place, sp))
        return false;
    if (rule.saved_bp_words)
        place->bp = *(sp - rule.saved_bp_words);
    place->address = (uintptr_t)sp[-1];
    place->sp = sp;
    return true;
}

static inline bool may_be_code(uintptr_t address)
{
    return address >> SET_BITS != 0 && address >> ADDRESS_BITS == 0;
}

/* Code without a rule may use the frame pointer's register for anything. So a chain of them is
 * believed only if it leads back into a module's code, or is as long as any stack. Returns how many
 * frames it then gives, and otherwise zero. */
__attribute__((noinline)) static uint32_t
prove_chain(void *const *sp, void *const *bp, void *const *end, bool knows_stack, bool is_locked)
{
    struct walk_position place = {0, sp, bp, end, knows_stack};
    struct frame_rule rule;
    uint32_t count = 0;
    do {
        if (!step_out(&place, frame_rule_by_pointer(FRAME_UNKNOWN)) || !may_be_code(place.address))
            return 0;
        rule = recall(rules, place.address, is_locked, true);
    } while (++count < FRAME_LIMIT && rule.kind == FRAME_GENERATED);
    return rule.kind == FRAME_DOUBTFUL ? 0 : count;
}

/* The hash is a sum, so that no frame waits for the one before it. */
__attribute__((always_inline)) static inline struct walked walk(struct caller caller,
                                                                uint64_t *frames, uint32_t limit)
{
    const struct rules *known = rules;
    struct walk_position place = place_of(caller);
    struct walked walked = {0};
    uint32_t proven_depth = 0;
    while (may_be_code(place.address)) {
        __uint128_t product =
            (__uint128_t)(place.address ^ (uint64_t)walked.depth << 56) * 0x9e3779b97f4a7c15;
        walked.hash += (uint64_t)product ^ (uint64_t)(product >> 64);
        if (frames)
            frames[walked.depth] = place.address;
        struct frame_rule rule = recall(known, place.address, frames != NULL, false);
        if (++walked.depth == limit)
            break;
        if (UNLIKELY(rule.kind >= FRAME_UNKNOWN) && walked.depth >= proven_depth) {
            proven_depth = walked.depth + prove_chain(place.sp, place.bp, place.end,
                                                      place.knows_stack, frames != NULL);
            if (proven_depth == walked.depth)
                break;
        }
        if (!step_out(&place, rule))
            break;
    }
    return walked;
}

struct walked walk_stack(struct caller caller)
{
    return walk(caller, NULL, FRAME_LIMIT);
}

uint32_t walk_frames(struct caller caller, uint64_t *frames, uint32_t limit)
{
    return frames && limit > 0 ? walk(caller, frames, limit).depth : 0;
}

/* The outer call's hook is then the first frame outside the allocator. */
bool walk_is_nested(struct caller caller)
{
    if (!UNLIKELY(extent_holds(setup.allocator, caller.frame[1])))
        return extent_holds(setup.library, caller.frame[1]);
    struct walk_position place = place_of(caller);
    while (extent_holds(setup.allocator, (void *)place.address))
        if (!step_out(&place, recall(rules, place.address, false, false)))
            return false;
    return extent_holds(setup.library, (void *)place.address);
}
