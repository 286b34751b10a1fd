#include "decode/stacks/tenancy.h"

/* The top bit stays, so that a kernel address remains one. */
enum { TAG_SHIFT = 48, TAG_LIMIT = (1 << 15) - 1, TENANT_LIMIT = 16384 };

/* The one that holds the address at that time, or NULL. Of equals, it is the last that was placed.
 */
static const struct tenant *tenant_at(const struct tenancy *tenancy, uint64_t address,
                                      int64_t time_ns)
{
    const struct tenant *before = NULL, *after = NULL;
    ARRAY_EACH (tenant, &tenancy->tenants) {
        if (!range_holds(tenant->range, address))
            continue;
        if (tenant->from_ns <= time_ns && (!before || tenant->from_ns >= before->from_ns))
            before = tenant;
        if (tenant->from_ns > time_ns && (!after || tenant->from_ns < after->from_ns))
            after = tenant;
    }
    return before ? before : after;
}

bool tenancy_place(struct tenancy *tenancy, struct module *module, int64_t from_ns)
{
    struct tenant placed = {module_range(module), module_hash_file(module), 0, from_ns};
    bool is_new = true, is_shared = false;
    for (size_t i = tenancy->tenants.count; i-- > 0;) {
        struct tenant old = tenancy->tenants.items[i];
        if (old.range.from != placed.range.from || old.file_hash != placed.file_hash) {
            is_shared |= ranges_overlap(old.range, placed.range);
            continue;
        }
        is_new = false;
        placed.tag_bits = old.tag_bits;
        if (old.from_ns == from_ns)
            ARRAY_REMOVE(&tenancy->tenants, i, 1);
    }
    if (tenancy->tenants.count == TENANT_LIMIT || tenancy->last_tag == TAG_LIMIT)
        return false;
    if (is_new && is_shared)
        placed.tag_bits = (uint64_t)++tenancy->last_tag << TAG_SHIFT;
    *ARRAY_PUSH(&tenancy->tenants) = placed;
    module->base ^= is_new ? placed.tag_bits : 0;
    return is_new;
}

uint64_t tenancy_tag(const struct tenancy *tenancy, uint64_t address, int64_t time_ns)
{
    const struct tenant *tenant = tenancy->last_tag ? tenant_at(tenancy, address, time_ns) : NULL;
    return tenant ? address ^ tenant->tag_bits : address;
}

uint64_t tenancy_plain(uint64_t address)
{
    uint64_t tag_bits = (uint64_t)TAG_LIMIT << TAG_SHIFT;
    return address >> 63 ? address | tag_bits : address & ~tag_bits;
}

void tenancy_free(struct tenancy *tenancy)
{
    ARRAY_FREE(&tenancy->tenants);
    tenancy->last_tag = 0;
}
