#include "sources/files/renaming.h"

#include "decode/fact.h"
#include "decode/support/text.h"

enum stored_name { STORED_OFFSET = 1, STORED_FUNCTION };

static uint64_t key_of(uint32_t pid, uint64_t address)
{
    return hash_with(hash_with(0, pid), address);
}

static void read_module(struct renaming *renaming, const struct event *fact, const char *text,
                        struct symbols *symbols)
{
    uint64_t key = key_of(fact->module.pid, fact->module.base);
    uint32_t hash = (uint32_t)hash_text(fact->module.timestamp, text) | 1;
    if (id_map_get(&renaming->modules, key) == hash)
        return;
    id_map_put(&renaming->modules, key, hash);
    struct module module = names_read_module(fact, text);
    symbols_add_module(symbols, fact->module.pid, &module);
    module_free(&module);
}

static void read_symbol(struct renaming *renaming, const struct event *fact, const char *text,
                        struct symbols *symbols)
{
    struct frame_name name;
    uint32_t pid = fact->symbol.pid;
    uint64_t address = fact->symbol.address;
    names_read_frame(fact, text, &name);
    renaming->newest_ns = MAX(renaming->newest_ns, fact->time_ns);
    if (name.line > 0 && name.function[0])
        return;
    if (!id_map_get(&renaming->modules, key_of(pid, address - fact->symbol.offset))) {
        bool is_hidden = fact->symbol.offset == 0;
        if (!name.function[0] && !is_hidden && !renaming->unidentified[0])
            text_copy(renaming->unidentified, sizeof renaming->unidentified, name.module);
        return;
    }
    id_map_put(&renaming->asked, key_of(pid, address),
               name.function[0] ? STORED_FUNCTION : STORED_OFFSET);
    symbols_request(symbols, pid, address);
}

/* A checkpoint has its facts in any order, so the modules are read first. */
void renaming_read(struct renaming *renaming, struct chunk chunk, struct symbols *symbols)
{
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    if (!chunk_decode_facts(chunk, &renaming->scratch))
        return;
    for (struct reader facts = bytes_reader(&renaming->scratch); fact_next(&facts, &fact, text);)
        if (fact.kind == FACT_MODULE)
            read_module(renaming, &fact, text, symbols);
    for (struct reader facts = bytes_reader(&renaming->scratch); fact_next(&facts, &fact, text);)
        if (fact.kind == FACT_SYMBOL)
            read_symbol(renaming, &fact, text, symbols);
}

static bool says_more(const struct renaming *renaming, const struct event *fact, const char *text)
{
    struct frame_name name;
    names_read_frame(fact, text, &name);
    uint32_t stored = id_map_get(&renaming->asked, key_of(fact->symbol.pid, fact->symbol.address));
    return name.function[0] && (stored == STORED_OFFSET || name.line > 0);
}

void renaming_filter(struct renaming *renaming, struct bytes *facts)
{
    struct bytes kept = {0};
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    for (struct reader answers = bytes_reader(facts); fact_next(&answers, &fact, text);) {
        /* Of two facts the later holds, and each checkpoint repeats the stored one. */
        fact.time_ns = fact.kind == FACT_NOTE ? 0 : renaming->newest_ns + 1;
        if (fact.kind == FACT_MODULE ||
            (fact.kind == FACT_SYMBOL && !says_more(renaming, &fact, text)))
            continue;
        renaming->has_bettered |= fact.kind == FACT_SYMBOL;
        if (fact.kind == FACT_NOTE && fact.note.topic == NOTE_SYMBOL_FILES)
            text_copy(renaming->problems, sizeof renaming->problems, text);
        fact_put(&kept, &fact, text);
    }
    ARRAY_FREE(facts);
    *facts = kept;
}

void renaming_conclude(const struct renaming *renaming, struct bytes *facts)
{
    char text[TEXT_LIMIT_BYTES];
    text_copy(text, sizeof text, renaming->problems);
    if (renaming->unidentified[0])
        text_append(text, sizeof text,
                    "%sNo names can be sought for %s: the recording does not say which build of it "
                    "ran. An earlier waketop made the recording, or the file has no build id.",
                    text[0] ? " " : "", renaming->unidentified);
    if (text[0] || renaming->has_bettered)
        fact_put_note(facts, NOTE_SYMBOL_FILES, "%s", text);
}

void renaming_free(struct renaming *renaming)
{
    id_map_free(&renaming->modules);
    id_map_free(&renaming->asked);
    ARRAY_FREE(&renaming->scratch);
}
