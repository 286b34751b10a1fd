#include "views/model/symbols.h"

#include "decode/image/address.h"
#include "decode/support/text.h"

static const char *take_line(const char *text, char *out, size_t size)
{
    size_t length = strcspn(text, "\n");
    text_copy(out, MIN(size, length + 1), text);
    return text + length + (text[length] != '\0');
}

void symbol_name_of(const struct fact_table *facts, uint32_t pid, uint64_t address,
                    bool is_return_address, struct code_name *name)
{
    struct event key = event_make(FACT_SYMBOL, 0, 0);
    key.symbol.pid = pid;
    key.symbol.address = address - is_return_address;
    const struct fact *fact = fact_find(facts, &key);
    uint64_t offset = 0;
    name->text[0] = name->module[0] = name->file[0] = '\0';
    name->line = 0;
    if (fact) {
        const char *rest = take_line(fact->text, name->text, sizeof name->text);
        rest = take_line(rest, name->module, sizeof name->module);
        take_line(rest, name->file, sizeof name->file);
        name->line = fact->event.symbol.line;
        offset = fact->event.symbol.offset + is_return_address;
    } else if ((fact = fact_find_image(facts, pid, key.symbol.address))) {
        text_copy(name->module, sizeof name->module, fact->text);
        offset = address - fact->event.image.base;
    }
    name->has_function = name->text[0] != '\0';
    if (!name->has_function)
        address_format(name->text, sizeof name->text, name->module,
                       name->module[0] ? offset : address);
}
