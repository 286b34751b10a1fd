#include "decode/stacks/function_name.h"

#include "decode/support/text.h"

#include <string.h>

static bool is_in_word(char letter)
{
    unsigned char code = (unsigned char)letter, lower = code | 0x20;
    return (lower >= 'a' && lower <= 'z') || (code >= '0' && code <= '9') || code == '_' ||
           code >= 0x80;
}

size_t function_name_word_length(const char *text)
{
    size_t length = 0;
    while (is_in_word(text[length]))
        length++;
    return length;
}

/* A word, or all of "operator<<" and its like, whose brackets need not pair up. */
static size_t token_length(const char *at)
{
    size_t length = function_name_word_length(at);
    if (length == strlen("decltype") && text_starts_with(at, "decltype ("))
        return length + 1;
    if (length != strlen("operator") || !text_starts_with(at, "operator"))
        return length;
    length += strspn(at + length, "<=>-+*/%&|^!~[],");
    return length + text_starts_with(at + length, " <");
}

const char *function_name_closing(const char *bracket)
{
    const char *at = bracket;
    for (size_t depth = 0; *at;) {
        size_t length = at[0] == '-' && at[1] == '>' ? 2 : token_length(at);
        if (*at == '<' || *at == '(')
            depth++;
        else if ((*at == '>' || *at == ')') && --depth == 0)
            break;
        at += MAX(length, 1);
    }
    return at;
}

/* Rust's "::<T, U>", but not its "::<impl Row>", nor a name such as "::<init>" or "::<lambda()>".
 */
static bool starts_type_arguments(const char *at)
{
    if (!text_starts_with(at, "::<"))
        return false;
    at += strlen("::<");
    return at[function_name_word_length(at)] != '>' && !text_starts_with(at, "impl ") &&
           !text_starts_with(at, "lambda(") && !text_starts_with(at, "unnamed");
}

/* Of the words that come before a trait, if they start here. */
static size_t trait_lead_length(const char *at)
{
    return text_starts_with(at, " as ")     ? strlen(" as ")
           : text_starts_with(at, "<impl ") ? strlen("<impl ")
                                            : 0;
}

static const char *skip_modules(const char *path)
{
    for (size_t length;
         (length = function_name_word_length(path)) > 0 && text_starts_with(path + length, "::");)
        path += length + strlen("::");
    return path;
}

/* Rust's "<app::Row>::clone" is what a programmer writes as "app::Row::clone". */
static void unwrap_type(char *name)
{
    if (name[0] != '<' || !text_starts_with(name + 1 + function_name_word_length(name + 1), "::"))
        return;
    size_t end = (size_t)(function_name_closing(name) - name);
    if (!text_starts_with(name + end, ">::") || memchr(name, ' ', end))
        return;
    memmove(name, name + 1, end - 1);
    memmove(name + end - 1, name + end + 1, strlen(name + end));
}

void function_name_shorten(char *name)
{
    char *out = name;
    bool follows_name = false; /* so a bracket opens a list */
    for (const char *at = name; *at;) {
        if (follows_name && (*at == '<' || *at == '(')) {
            const char *end = function_name_closing(at);
            if (!*end) /* a name that was cut short loses its open list */
                break;
            *out++ = *at;
            *out++ = *end;
            at = end + 1;
        } else if (starts_type_arguments(at)) {
            at = function_name_closing(at + strlen("::"));
            at += *at != '\0';
        } else {
            size_t lead_length = trait_lead_length(at);
            size_t length = lead_length > 0 ? lead_length : MAX(token_length(at), 1);
            follows_name = is_in_word(*at) || *at == ']';
            memmove(out, at, length);
            out += length;
            at = lead_length > 0 ? skip_modules(at + length) : at + length;
        }
    }
    *out = '\0';
    unwrap_type(name);
}
