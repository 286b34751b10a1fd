#include "views/model/wakers/interrupts.h"

#include "decode/support/text.h"
#include "views/model/idle/idle.h"

#include <math.h>

const char *interrupts_unavailable(const struct model *model)
{
    if (model_evidence(model) & EVIDENCE_INTERRUPTS)
        return NULL;
    const char *note = fact_note(&model->facts, NOTE_NO_WAKERS);
    return note ? note : "The capture holds no interrupt or DPC events.";
}

double wakers_known_s(const struct model *model, const struct figures *figures, unsigned cpu)
{
    struct idle_figures idle = idle_figures_of(model, figures, cpu);
    int64_t known_ns = idle.time_ns[ACTIVITY_BUSY] + idle.idle_ns;
    if (known_ns == 0 && !model_is_filtered(model))
        return (double)(idle.window_ns - idle.time_ns[ACTIVITY_OFFLINE]) / NS_PER_S;
    return idle.is_sliver ? NAN : (double)known_ns / NS_PER_S;
}

/* Returns one more than the place of the row for this name. */
static uint32_t place_of(struct interrupts *interrupts, struct id_map *places,
                         struct routine_name name)
{
    uint64_t key = hash_text(hash_with(name.kind + 1, name.is_profiler), name.module);
    if (!id_map_get(places, key)) {
        *ARRAY_PUSH(&interrupts->rows) = (struct interrupt_row){
            .kind = name.kind, .routine = name, .is_others = !name.module[0]};
        id_map_put(places, key, (uint32_t)interrupts->rows.count);
    }
    return id_map_get(places, key);
}

void interrupt_share_add(struct interrupt_share *share, struct interrupt_share more)
{
    if (more.longest_ns > share->longest_ns || share->count == 0) {
        share->longest_ns = more.longest_ns;
        share->cpu = more.cpu;
    }
    share->count += more.count;
    share->per_s += more.per_s;
    share->time_share += more.time_share;
    share->total_ns = MIN(share->total_ns + more.total_ns, TIME_LIMIT_NS);
}

struct interrupt_share interrupt_share_on_cpu(enum routine_kind kind, struct interrupt_share share)
{
    return holds_cpu(kind) ? share
                           : (struct interrupt_share){
                                 .cpu = share.cpu, .count = share.count, .per_s = share.per_s};
}

static int most_time_first(const void *one, const void *other)
{
    const struct interrupt_row *a = one, *b = other;
    if (holds_cpu(a->kind) != holds_cpu(b->kind)) /* time on a thread is no CPU time */
        return holds_cpu(a->kind) ? -1 : 1;
    if (a->all.total_ns != b->all.total_ns)
        return ORDER(b->all.total_ns, a->all.total_ns);
    return a->kind != b->kind ? ORDER(a->kind, b->kind)
                              : strcmp(a->routine.module, b->routine.module);
}

static void row_add(struct interrupt_row *row, struct interrupt_share share)
{
    size_t at = row->shares.count;
    while (at > 0 && row->shares.items[at - 1].cpu >= share.cpu)
        at--;
    if (at == row->shares.count || row->shares.items[at].cpu != share.cpu)
        (void)ARRAY_INSERT(&row->shares, at);
    interrupt_share_add(&row->shares.items[at], share);
    interrupt_share_add(&row->all, share);
}

static void merge_the_rest(struct interrupts *interrupts)
{
    struct interrupt_row others[ID_KIND_MASK + 1] = {0};
    size_t kept = 0;
    ARRAY_SORT(&interrupts->rows, most_time_first);
    ARRAY_EACH (row, &interrupts->rows) {
        if (!row->is_others && kept < INTERRUPT_ROW_LIMIT) {
            interrupts->rows.items[kept++] = *row;
            continue;
        }
        ARRAY_EACH (share, &row->shares)
            row_add(&others[row->kind], *share);
        ARRAY_FREE(&row->shares);
    }
    interrupts->rows.count = kept;
    for (unsigned kind = 0; kind <= ID_KIND_MASK; kind++) {
        others[kind].kind = kind;
        others[kind].is_others = true;
        if (others[kind].shares.items)
            *ARRAY_PUSH(&interrupts->rows) = others[kind];
    }
    ARRAY_SORT(&interrupts->rows, most_time_first);
}

struct interrupt_share interrupt_share_of_tally(struct tally tally, unsigned cpu, double over_s)
{
    return (struct interrupt_share){cpu,
                                    tally.count,
                                    to_ns(tally.sum, 1),
                                    to_ns(tally.max, 1),
                                    (double)tally.count / over_s,
                                    (double)tally.sum / NS_PER_S / over_s};
}

struct interrupts interrupts_of(const struct model *model, const struct figures *figures,
                                struct cpu_filter cpus)
{
    struct interrupts interrupts = {0};
    struct id_map places_by_id = {0}, places_by_name = {0};
    struct routine_sums routines = {0};
    ARRAY_RESERVE(&interrupts.rows, INTERRUPT_ROW_LIMIT / 4);
    ARRAY_EACH (lane, &figures->lanes) {
        unsigned cpu = (unsigned)lane->cpu;
        if (!cpu_filter_passes(cpus, cpu))
            continue;
        struct tally_range range = figures_range(figures, cpu, TALLY_INTERRUPT);
        double over_s = wakers_known_s(model, figures, cpu);
        ARRAY_EACH (tally, &range) {
            uint32_t id = tally_id(tally);
            if (!id_map_get(&places_by_id, id)) {
                struct routine_name name = routine_named(model, id);
                uint32_t place = place_of(&interrupts, &places_by_name, name);
                id_map_put(&places_by_id, id, place);
                ranking_assign(&routines, id, place - 1, &name);
            }
            struct interrupt_row *row = &interrupts.rows.items[id_map_get(&places_by_id, id) - 1];
            if (to_ns(tally->max, 1) > row->all.longest_ns)
                row->routine = routine_named(model, id);
            row_add(row, interrupt_share_of_tally(*tally, cpu, over_s));
            ranking_add(&routines, id,
                        (struct routine_tally){id, tally->count, to_ns(tally->sum, 1),
                                               to_ns(tally->max, 1)});
        }
    }
    ARRAY_EACH (sum, &routines.all)
        ranking_offer(&interrupts.rows.items[sum->row].routines, sum->tally);
    ranking_free_sums(&routines);
    id_map_free(&places_by_id);
    id_map_free(&places_by_name);
    merge_the_rest(&interrupts);
    return interrupts;
}

static void join_row(struct interrupt_row *joint, const struct interrupt_row *part)
{
    bool holds = holds_cpu(part->kind);
    if (holds && part->all.longest_ns > joint->all.longest_ns)
        joint->routine = part->routine;
    if (!holds || part->routine.is_profiler)
        interrupt_share_add(holds ? &joint->profiler : &joint->on_thread, part->all);
    ARRAY_EACH (share, &part->shares)
        row_add(joint, interrupt_share_on_cpu(part->kind, *share));
    for (size_t i = 0; i < part->routines.count; i++) {
        struct routine_tally tally = part->routines.items[i];
        ranking_offer(&joint->routines,
                      holds ? tally : (struct routine_tally){tally.id, .count = tally.count});
    }
}

void interrupts_join(struct interrupts *interrupts)
{
    struct interrupts joint = {0};
    struct id_map places = {0};
    ARRAY_RESERVE(&joint.rows, interrupts->rows.count + 1);
    ARRAY_EACH (row, &interrupts->rows) {
        struct routine_name name = row->routine;
        name.kind = row->kind == ROUTINE_PASSIVE_ISR    ? ROUTINE_ISR
                    : row->kind == ROUTINE_THREADED_DPC ? ROUTINE_DPC
                                                        : row->kind;
        name.is_profiler = false;
        uint32_t place = place_of(&joint, &places, name);
        join_row(&joint.rows.items[place - 1], row);
    }
    id_map_free(&places);
    interrupts_free(interrupts);
    ARRAY_SORT(&joint.rows, most_time_first);
    *interrupts = joint;
}

void interrupts_free(struct interrupts *interrupts)
{
    ARRAY_EACH (row, &interrupts->rows)
        ARRAY_FREE(&row->shares);
    ARRAY_FREE(&interrupts->rows);
}
