#include "decode/stacks/names.h"

#include "decode/fact.h"
#include "decode/stacks/library.h"
#include "decode/support/text.h"

#include <inttypes.h>

#define LIBRARY_MARK "library"

/* Appends at most `size` bytes, the newline included. */
static void append_line(char text[TEXT_LIMIT_BYTES], const char *line, size_t size)
{
    char *start = text + strlen(text);
    text_copy(start, size, line);
    for (char *newline = start; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    text_append(text, TEXT_LIMIT_BYTES, "\n");
}

static const char *take_line(const char *text, char *out, size_t size)
{
    size_t length = strcspn(text, "\n");
    text_copy(out, MIN(size, length + 1), text);
    return text + length + (text[length] != '\0');
}

static void put_lines(struct bytes *facts, const struct event *fact, char *text)
{
    text[strlen(text) - 1] = '\0';
    fact_put(facts, fact, text);
}

static void put_frame(struct bytes *facts, const struct event *fact, const char *module,
                      const struct source_frame *frame)
{
    const struct frame_name *sizes = NULL;
    char text[TEXT_LIMIT_BYTES] = "";
    append_line(text, frame->function, sizeof sizes->function);
    append_line(text, module, sizeof sizes->module);
    append_line(text, text_base_name(frame->path), sizeof sizes->file);
    if (library_holds_source(frame->path))
        append_line(text, LIBRARY_MARK, sizeof LIBRARY_MARK);
    put_lines(facts, fact, text);
}

void names_put_frames(struct bytes *facts, struct code_address code, uint64_t offset,
                      const char *module, const struct source_frames *frames)
{
    struct source_frame called =
        frames->count > 0 ? frames->items[frames->count - 1] : (struct source_frame){"", "", 0};
    struct event fact = event_make(FACT_SYMBOL, 0, 0);
    fact.symbol.pid = code.pid;
    fact.symbol.address = code.address;
    fact.symbol.offset = offset;
    fact.symbol.line = called.line;
    put_frame(facts, &fact, module, &called);

    fact = event_make(FACT_INLINED, 0, 0);
    fact.inlined.pid = code.pid;
    fact.inlined.address = code.address;
    for (size_t depth = 1; depth < frames->count; depth++) {
        const struct source_frame *frame = &frames->items[frames->count - 1 - depth];
        fact.inlined.depth = (uint8_t)depth;
        fact.inlined.line = frame->line;
        put_frame(facts, &fact, "", frame);
    }
}

void names_read_frame(const struct event *fact, const char *text, struct frame_name *name)
{
    text = take_line(text, name->function, sizeof name->function);
    text = take_line(text, name->module, sizeof name->module);
    text = take_line(text, name->file, sizeof name->file);
    name->is_library = text_starts_with(text, LIBRARY_MARK);
    name->line = fact->kind == FACT_INLINED ? fact->inlined.line : fact->symbol.line;
}

static void append_hex_line(char text[TEXT_LIMIT_BYTES], const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text_append(text, TEXT_LIMIT_BYTES, "%02x", bytes[i]);
    text_append(text, TEXT_LIMIT_BYTES, "\n");
}

/* `*size` is the room, and then how many bytes there were. */
static const char *take_hex_line(const char *text, uint8_t *bytes, size_t *size)
{
    char line[2 * BUILD_ID_BYTES + 1];
    text = take_line(text, line, sizeof line);
    *size = MIN(*size, strspn(line, "0123456789abcdef") / 2);
    for (size_t i = 0; i < *size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){line[2 * i], line[2 * i + 1], '\0'}, NULL, 16);
    return text;
}

void names_put_module(struct bytes *facts, uint32_t pid, const struct module *module)
{
    const struct build_identity *identity = &module->identity;
    bool has_pdb = identity_has_pdb(identity);
    if (!module_has_build_id(module) && !has_pdb && !identity->timestamp && !identity->checksum)
        return;
    struct event fact = event_make(FACT_MODULE, 0, 0);
    fact.module.pid = pid;
    fact.module.base = module->base;
    fact.module.size = module->size;
    fact.module.timestamp = identity->timestamp;
    char text[TEXT_LIMIT_BYTES] = "";
    append_line(text, module_name(module), 256);
    append_hex_line(text, identity->build_id, identity->build_id_bytes);
    if (has_pdb) {
        append_hex_line(text, identity->pdb_guid, PDB_GUID_BYTES);
        text_append(text, sizeof text, "%" PRIu32 "\n", identity->pdb_age);
        append_line(text, identity->pdb_name, PDB_NAME_BYTES);
    } else if (!identity->timestamp && identity->checksum) { /* after a PDB's three empty lines */
        text_append(text, sizeof text, "\n\n\n%" PRIu32 "\n", identity->checksum);
    }
    put_lines(facts, &fact, text);
}

struct module names_read_module(const struct event *fact, const char *text)
{
    char name[256], age[12], pdb_name[PDB_NAME_BYTES], checksum[12];
    uint8_t build_id[BUILD_ID_BYTES], guid[PDB_GUID_BYTES];
    size_t build_id_bytes = sizeof build_id, guid_bytes = sizeof guid;
    text = take_line(text, name, sizeof name);
    text = take_hex_line(text, build_id, &build_id_bytes);
    text = take_hex_line(text, guid, &guid_bytes);
    text = take_line(take_line(text, age, sizeof age), pdb_name, sizeof pdb_name);
    take_line(text, checksum, sizeof checksum);

    struct module module = {fact->module.base, fact->module.size,
                            .path = text_duplicate(text_base_name(name)),
                            .identity.timestamp = fact->module.timestamp,
                            .identity.checksum = (uint32_t)strtoul(checksum, NULL, 10)};
    identity_set_build_id(&module.identity, build_id, build_id_bytes);
    if (guid_bytes == sizeof guid)
        identity_set_pdb(&module.identity, guid, (uint32_t)strtoul(age, NULL, 10), pdb_name);
    return module;
}
