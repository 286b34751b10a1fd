#include "views/model/rows.h"

#include "decode/support/text.h"

enum topology_level { SOCKET, NODE, GROUP, CLASS, CACHE, CORE, CPU, LEVEL_COUNT };

static const struct {
    const char *name, *prefix;
    enum topology_level level;
} groupings[GROUPING_COUNT] = {
    [GROUPING_AUTOMATIC] = {"automatic", "", CPU},     [GROUPING_CPU] = {"CPU", "", CPU},
    [GROUPING_CORE] = {"core", "core ", CORE},         [GROUPING_CACHE] = {"cache", "LLC ", CACHE},
    [GROUPING_GROUP] = {"group", "group ", GROUP},     [GROUPING_NODE] = {"node", "node ", NODE},
    [GROUPING_SOCKET] = {"socket", "socket ", SOCKET}, [GROUPING_BLOCK] = {"block", "", SOCKET},
};

/* Unknown places sort last: an offline CPU has none. */
static uint32_t id_at(const struct processor *processor, enum topology_level level)
{
    switch (level) {
    case SOCKET: return processor->place.package - 1;
    case NODE: return processor->place.node - 1;
    case GROUP: return processor->group - 1;
    case CLASS: return processor->core_class == 'P' ? 0 : (uint32_t)processor->core_class - 1;
    case CACHE: return processor->place.cache - 1;
    case CORE: return processor->place.core - 1;
    default: return (uint32_t)processor->cpu;
    }
}

/* The coarsest level at which they differ. */
static enum topology_level parting(const struct processor *a, const struct processor *b)
{
    enum topology_level level = SOCKET;
    while (level < CPU && id_at(a, level) == id_at(b, level))
        level++;
    return level;
}

static int by_topology(const void *one, const void *other)
{
    const struct processor *a = *(const struct processor *const *)one;
    const struct processor *b = *(const struct processor *const *)other;
    return ORDER(id_at(a, parting(a, b)), id_at(b, parting(a, b)));
}

static void split(struct rows *rows, struct row scope, enum grouping grouping, size_t longest)
{
    const struct processor **order = rows->order.items;
    rows->grouping = grouping;
    rows->rows.count = 0;
    for (size_t i = scope.first; i < scope.first + scope.count; i++) {
        struct row *last = rows->rows.count ? &rows->rows.items[rows->rows.count - 1] : NULL;
        if (last && last->count < longest &&
            parting(order[i - 1], order[i]) > groupings[grouping].level &&
            order[i - 1]->core_class == order[i]->core_class)
            last->count++;
        else
            *ARRAY_PUSH(&rows->rows) = (struct row){i, 1};
    }
}

static void split_into_blocks(struct rows *rows, struct row scope, size_t room)
{
    size_t longest = 1;
    do {
        longest *= 2;
        split(rows, scope, GROUPING_BLOCK, longest);
    } while (rows->rows.count > room && longest < scope.count);
}

static bool is_known(const struct rows *rows, struct row scope, enum grouping grouping)
{
    return id_at(rows->order.items[scope.first], groupings[grouping].level) != UINT32_MAX;
}

void rows_build(struct rows *rows, const struct machine *machine, struct row scope,
                enum grouping grouping, size_t room)
{
    rows->machine_version = machine->version;
    rows->order.count = rows->rows.count = 0;
    rows->grouping = GROUPING_CPU;
    ARRAY_EACH (processor, &machine->cpus)
        *ARRAY_PUSH(&rows->order) = processor;
    ARRAY_SORT(&rows->order, by_topology);
    if (scope.count == 0 || scope.first + scope.count > rows->order.count)
        scope = (struct row){0, rows->order.count};
    if (scope.count == 0)
        return;
    if (grouping == GROUPING_BLOCK) {
        split_into_blocks(rows, scope, room);
        return;
    }
    if (grouping != GROUPING_AUTOMATIC && is_known(rows, scope, grouping)) {
        split(rows, scope, grouping, SIZE_MAX);
        return;
    }
    for (grouping = GROUPING_CPU; grouping < GROUPING_BLOCK; grouping++) {
        if (!is_known(rows, scope, grouping))
            continue;
        split(rows, scope, grouping, SIZE_MAX);
        if (rows->rows.count <= room &&
            (grouping == GROUPING_CPU || rows->rows.count >= MIN(room, 4)))
            return;
    }
    split_into_blocks(rows, scope, room);
}

void rows_free(struct rows *rows)
{
    ARRAY_FREE(&rows->order);
    ARRAY_FREE(&rows->rows);
}

const char *rows_grouping_name(enum grouping grouping)
{
    return groupings[grouping].name;
}

/* Ids of cores and caches mean nothing to people, so they are counted off in order instead. */
static unsigned ordinal(const struct rows *rows, size_t position, enum topology_level level)
{
    const struct processor **order = rows->order.items;
    unsigned count = 0;
    for (size_t i = 1; i <= position; i++)
        count += id_at(order[i - 1], level) != id_at(order[i], level) ||
                 id_at(order[i - 1], SOCKET) != id_at(order[i], SOCKET);
    return count;
}

void row_name(const struct rows *rows, struct row row, char *out, size_t size)
{
    const struct processor *first = rows->order.items[row.first];
    enum topology_level level = groupings[rows->grouping].level;
    uint32_t id = id_at(first, level);
    out[0] = '\0';
    if (rows->grouping != GROUPING_SOCKET && first->place.package &&
        ordinal(rows, rows->order.count - 1, SOCKET) > 0)
        text_append(out, size, "S%u ", id_at(first, SOCKET));
    if (groupings[rows->grouping].prefix[0] && id != UINT32_MAX)
        text_append(out, size, "%s%u ", groupings[rows->grouping].prefix,
                    level >= CACHE ? ordinal(rows, row.first, level) : id);
    if (first->core_class)
        text_append(out, size, "%c ", first->core_class);
    if (out[0])
        out[strlen(out) - 1] = '\0';
}

static int by_value(const void *a, const void *b)
{
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

void row_cpu_list(const struct rows *rows, struct row row, char *out, size_t size)
{
    ARRAY(int64_t) ids = {0};
    for (size_t i = 0; i < row.count; i++)
        *ARRAY_PUSH(&ids) = rows->order.items[row.first + i]->cpu;
    ARRAY_SORT(&ids, by_value);
    out[0] = '\0';
    for (size_t first = 0, last = 0; first < ids.count; first = ++last) {
        while (last + 1 < ids.count && ids.items[last + 1] == ids.items[last] + 1)
            last++;
        text_append(out, size, "%s%d", first ? "," : "", (int)ids.items[first]);
        if (last > first)
            text_append(out, size, "-%d", (int)ids.items[last]);
    }
    ARRAY_FREE(&ids);
}

void rows_describe_machine(const struct machine *machine, char *out, size_t size)
{
    struct rows rows = {0};
    size_t sockets = 0;
    rows_build(&rows, machine, (struct row){0}, GROUPING_CPU, SIZE_MAX);
    for (size_t i = 0; i < rows.order.count; i++) {
        uint32_t package = rows.order.items[i]->place.package;
        sockets += package && (i == 0 || package != rows.order.items[i - 1]->place.package);
    }
    out[0] = '\0';
    if (sockets > 1)
        text_append(out, size, "%zu sockets, ", sockets);

    const char *separator = "";
    for (const char *class = "PEL"; *class; class ++) {
        size_t cores = 0;
        for (size_t i = 0; i < rows.order.count; i++) {
            const struct processor *processor = rows.order.items[i];
            bool is_sibling = i > 0 && processor->place.core &&
                              parting(rows.order.items[i - 1], processor) == CPU;
            cores += processor->core_class == *class && !is_sibling;
        }
        if (cores > 0)
            text_append(out, size, "%s%zu%c", separator, cores, *class);
        separator = cores > 0 ? "+" : separator;
    }
    text_append(out, size, "%s%zu CPU%s", separator[0] ? ", " : "", machine->cpus.count,
                plural(machine->cpus.count));
    rows_free(&rows);
}
