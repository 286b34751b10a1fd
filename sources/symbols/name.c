#include "sources/symbols/name.h"

#include "decode/fact.h"
#include "decode/support/text.h"

static void append_line(char text[TEXT_LIMIT_BYTES], const char *line, const char *ending)
{
    char *start = text + strlen(text);
    text_append(text, TEXT_LIMIT_BYTES, "%s", line);
    for (char *newline = start; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    text_append(text, TEXT_LIMIT_BYTES, "%s", ending);
}

void symbol_name_put(const struct symbol_name *name, uint32_t pid, uint64_t address,
                     uint64_t offset, struct bytes *facts)
{
    if (name->obstacle)
        fact_put_note(facts, NOTE_NO_NAMES, "%s", name->obstacle);
    struct event fact = event_make(FACT_SYMBOL, 0, 0);
    fact.symbol.pid = pid;
    fact.symbol.address = address;
    fact.symbol.offset = offset;
    fact.symbol.line = name->line;
    char text[TEXT_LIMIT_BYTES] = "";
    append_line(text, name->function, "\n");
    append_line(text, name->module, "\n");
    append_line(text, name->file, "");
    fact_put(facts, &fact, text);
}
