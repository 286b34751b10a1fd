#include "decode/perf/jit_map.h"

#include "decode/support/text.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BEFORE_PATH " :@=([<'\""
#define PYTHON_MARK "py::"
#define NODE_SCHEME "node:" /* it tells node's own scripts from a program's */
#define V8_TIERS "~^+*'"

/* Returns NULL unless a space follows. Java writes 0x before it. */
static const char *read_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 16);
    return end > text && text[0] != '-' && *end == ' ' ? end + strspn(end, " ") : NULL;
}

static void copy_part(char *out, size_t size, const char *from, const char *to)
{
    text_copy(out, MIN(size, (size_t)(to - from) + 1), from);
}

/* Where a ":NUMBER" that ends at `end` begins, or `end`. */
static const char *before_number(const char *start, const char *end)
{
    const char *at = end;
    while (at > start && strchr(DIGITS, at[-1]))
        at--;
    return at < end && at > start && at[-1] == ':' ? at - 1 : end;
}

/* What follows V8's kind of code and its tier, or NULL. */
static const char *skip_v8_marks(const char *name)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!text_starts_with(name, kinds[i]) || name[strlen(kinds[i])] == ':')
            continue;
        name += strlen(kinds[i]);
        return name + strspn(name, V8_TIERS);
    }
    return NULL;
}

/* "FUNCTION SCRIPT:LINE:COLUMN". Both may have spaces, and either may be empty. A script's address
 * may carry a query, which is as private as a folder. */
static void read_v8_name(const char *name, struct jit_entry *entry)
{
    const char *end = name + strlen(name), *script = name + strcspn(name, "/");
    while (script > name && script[-1] != ' ')
        script--;
    if (script == name && !strchr(name, '/'))
        script = end;
    copy_part(entry->function, sizeof entry->function, name,
              script - (script > name && script[-1] == ' '));
    if (!entry->function[0])
        text_copy(entry->function, sizeof entry->function, "(anonymous)");

    const char *column = before_number(script, end), *line = before_number(script, column);
    const char *query = MIN(script + strcspn(script, "?"), line), *file = query;
    while (file > script && file[-1] != '/')
        file--;
    bool is_node_s = file > script && text_starts_with(script, NODE_SCHEME);
    if (file == query)
        return;
    text_append(entry->source, sizeof entry->source, "%s%.*s", is_node_s ? NODE_SCHEME : "",
                (int)(query - file), file);
    entry->line = line < end ? (uint32_t)strtoul(line + 1, NULL, 10) : 0;
}

/* "FUNCTION:FILE" */
static void read_python_name(const char *name, struct jit_entry *entry)
{
    const char *colon = name + strcspn(name, ":/");
    copy_part(entry->function, sizeof entry->function, name, colon);
    text_copy(entry->source, sizeof entry->source, text_base_name(colon + (*colon != '\0')));
}

/* As in "x.rb" and "x.lua:3". Slashes also part the packages of a Java class, which stay. */
static bool starts_with_file(const char *text)
{
    const char *dot = text + strcspn(text, ".;");
    size_t length = *dot == '.' ? strspn(dot + 1, LETTERS) : 0;
    return length > 0 && length <= 4 && strchr(" :)]>'\"", dot[1 + length]);
}

/* Of another runtime's name, all from the start of its first path to its last slash is left out. */
static void read_other_name(const char *name, struct jit_entry *entry)
{
    const char *last = strrchr(name, '/'), *path = NULL;
    for (const char *slash = strchr(name, '/'); slash && !path; slash = strchr(slash + 1, '/')) {
        const char *start = slash;
        while (start > name && !strchr(BEFORE_PATH, start[-1]))
            start--;
        if (strspn(start, ".~") == (size_t)(slash - start) || starts_with_file(last + 1))
            path = start;
    }
    copy_part(entry->function, sizeof entry->function, name, path ? path : name + strlen(name));
    if (path)
        text_append(entry->function, sizeof entry->function, "%s", last + 1);
}

bool jit_map_read_line(const char *line, struct jit_entry *entry)
{
    uint64_t start, size;
    const char *name = read_number(line, &start);
    name = name ? read_number(name, &size) : NULL;
    if (!name || size == 0 || size > UINT64_MAX - start)
        return false;
    entry->range = (struct address_range){start, start + size};
    entry->source[0] = '\0';
    entry->line = 0;
    const char *in_script = skip_v8_marks(name);
    if (in_script)
        read_v8_name(in_script, entry);
    else if (text_starts_with(name, PYTHON_MARK))
        read_python_name(name + strlen(PYTHON_MARK), entry);
    else
        read_other_name(name, entry);
    return entry->function[0] != '\0';
}
