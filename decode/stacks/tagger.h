/* Gives an address the tagged form that it had at some time, as tenancy.h describes it. */
#pragma once

#include "decode/support/basics.h"

/* A zeroed one leaves every address plain. */
struct address_tagger {
    uint64_t (*tag)(void *context, uint64_t address, int64_t time_ns);
    void *context;
    bool (*is_needed)(void *context); /* whether any address has a tag yet */
};

static inline uint64_t tagged_address(struct address_tagger tagger, uint64_t address,
                                      int64_t time_ns)
{
    return tagger.tag ? tagger.tag(tagger.context, address, time_ns) : address;
}
