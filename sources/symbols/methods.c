#include "sources/symbols/methods.h"

#define TABLE_LIMIT_BYTES (128 * MIB)
#define METHOD_LIMIT_BYTES (16 * MIB)

static size_t used_bytes(const struct method_table *table)
{
    return table->all.count * sizeof *table->all.items + table->texts.count +
           table->links.count * sizeof *table->links.items +
           table->newest_links.capacity * sizeof *table->newest_links.slots;
}

void methods_add(struct method_table *table, const struct method *method)
{
    struct address_range range = method->range;
    if (range.to <= range.from || range.to - range.from > METHOD_LIMIT_BYTES)
        return;
    if (used_bytes(table) > TABLE_LIMIT_BYTES)
        methods_free(table);
    for (uint64_t page = range.from / CODE_PAGE_BYTES; page <= (range.to - 1) / CODE_PAGE_BYTES;
         page++) {
        *ARRAY_PUSH(&table->links) = (struct method_link){(uint32_t)table->all.count,
                                                          id_map_get(&table->newest_links, page)};
        id_map_put(&table->newest_links, page, (uint32_t)table->links.count);
    }
    *ARRAY_PUSH(&table->all) = (struct stored_method){range, table->texts.count, method->line};
    bytes_put(&table->texts, method->name, strlen(method->name) + 1);
    bytes_put(&table->texts, method->module, strlen(method->module) + 1);
}

bool methods_find(const struct method_table *table, uint64_t address, struct method *method)
{
    for (uint32_t link = id_map_get(&table->newest_links, address / CODE_PAGE_BYTES); link != 0;
         link = table->links.items[link - 1].older_link) {
        const struct stored_method *stored = &table->all.items[table->links.items[link - 1].method];
        if (!range_holds(stored->range, address))
            continue;
        const char *name = (const char *)table->texts.items + stored->texts_at;
        *method = (struct method){stored->range, name, name + strlen(name) + 1, stored->line};
        return true;
    }
    return false;
}

void methods_free(struct method_table *table)
{
    ARRAY_FREE(&table->all);
    ARRAY_FREE(&table->texts);
    ARRAY_FREE(&table->links);
    id_map_free(&table->newest_links);
}
