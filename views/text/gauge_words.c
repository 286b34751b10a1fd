#include "views/text/gauge_words.h"

#include "views/text/power_words.h"

struct word gauge_words_key(const struct gauge_row *row)
{
    struct word key = format_word("%s", row->key);
    unit_append_key(key.text, sizeof key.text, unit_table[row->unit].key);
    return key;
}

const char *gauge_words_list_key(enum gauge_scope scope)
{
    static const char *const keys[SCOPE_COUNT] = {[SCOPE_CPU] = "cpus",
                                                  [SCOPE_CORE] = "cores",
                                                  [SCOPE_PACKAGE] = "packages",
                                                  [SCOPE_ZONE] = "zones",
                                                  [SCOPE_MACHINE] = "machine"};
    return keys[scope];
}

const char *gauge_words_scope(enum gauge_scope scope)
{
    return scope == SCOPE_CPU ? "CPU" : gauge_scope_key(scope);
}

struct word gauge_words_owner(const struct fact_table *facts, enum gauge_scope scope, unsigned id)
{
    if (scope == SCOPE_ZONE)
        return power_words_zone(facts, id);
    return scope == SCOPE_MACHINE ? format_word("%s", gauge_words_scope(scope))
                                  : format_word("%s %u", gauge_words_scope(scope), id);
}

struct word gauge_words_basis(const struct gauge_row *row)
{
    static const char *const across[] = {[ACROSS_MEAN] = "averaged over",
                                         [ACROSS_SUM] = "summed over",
                                         [ACROSS_MAX] = "highest of the"};
    const char *over_time = row->over_time == OVER_TIME_PEAK ? "peak" : "mean";
    if (row->scope == SCOPE_MACHINE || row->across == ACROSS_NONE)
        return format_word("%s", over_time);
    return format_word("%s, %s %ss", over_time, across[row->across], gauge_words_scope(row->scope));
}
