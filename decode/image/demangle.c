#include "decode/image/demangle.h"

#include "decode/image/undecorate.h"
#include "decode/support/bytes.h"
#include "decode/support/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERICS DIGITS CAPITALS "abcdefghijklmnopqrstuvwxyz"

/* Each back-reference can double a name, so a short one can ask for years of work. Most of that
 * work prints, and is stopped when the result is full. A hazard is a code whose work does not. */
struct scheme {
    int (*run)(const char *name, int options, demangle_callbackref print, void *context);
    int options;
    bool (*is_hazard)(const char *name, const char *at);
    char spoiler; /* may be in an identifier, but is in no code */
};

struct printer {
    struct bytes *out;
    jmp_buf when_full;
};

/* A binder of more than 62 lifetimes, which are counted out even where they are not shown. */
static bool is_rust_hazard(const char *name, const char *at)
{
    if (name[1] != 'R' || at[1] != 'G' || (at[0] != 'F' && at[0] != 'D'))
        return false;
    size_t digits = strspn(at + 2, ALPHANUMERICS);
    return digits > 1 && at[2 + digits] == '_';
}

static size_t count_substitutions(const char *name)
{
    size_t count = 0;
    for (const char *at = name; (at = strchr(at, 'S')); at++)
        count += at[1 + strspn(at + 1, DIGITS CAPITALS)] == '_';
    return count;
}

/* The pattern of a pack expansion is searched for its pack, through every back-reference. */
static bool is_cpp_hazard(const char *name, const char *at)
{
    enum { HARMLESS_SUBSTITUTIONS = 24 };
    if (at[1] == 'p' ? at[0] != 'D' && at[0] != 's' : at[1] != 'Z' || at[0] != 's')
        return false;
    const char *pattern = at + 2 + strspn(at + 2, "KOPR");
    if (pattern[0] == 'T') {
        const char *end = pattern + 1 + strspn(pattern + 1, DIGITS);
        if (end[0] == '_' && end[1] != 'I')
            return false; /* it is the pack itself */
    }
    return count_substitutions(name) > HARMLESS_SUBSTITUTIONS;
}

static const struct scheme rust = {rust_demangle_callback, 0, is_rust_hazard, 'J'};
static const struct scheme cpp = {cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI,
                                  is_cpp_hazard, '$'};

static void print(const char *text, size_t size, void *context)
{
    struct printer *printer = context;
    bytes_put(printer->out, text, size);
    if (printer->out->count <= DEMANGLED_LIMIT_BYTES)
        return;
    /* libiberty holds memory only while it prints a Rust identifier that is not ASCII. */
    for (size_t i = 0; i < size; i++)
        if (text[i] & 0x80)
            return;
    longjmp(printer->when_full, 1);
}

static bool run_until_full(const struct scheme *scheme, const char *name, struct bytes *out)
{
    struct printer printer = {.out = out};
    out->count = 0;
    if (setjmp(printer.when_full))
        return true;
    return scheme->run(name, scheme->options, print, &printer);
}

/* What looks like a hazard is mostly part of an identifier. Then, and only then, the name is still
 * valid once that is spoilt. */
static bool run_safely(const struct scheme *scheme, const char *name, struct bytes *out)
{
    char *trial = text_duplicate(name);
    for (const char *at = name; *at; at++)
        if (scheme->is_hazard(name, at))
            trial[at - name + 1] = scheme->spoiler;
    bool is_safe = strcmp(trial, name) == 0 || run_until_full(scheme, trial, out);
    free(trial);
    return is_safe && run_until_full(scheme, name, out);
}

static bool demangle_language(const char *name, struct bytes *out)
{
    if (name[0] == '?') {
        char *text = undecorate(name);
        bool is_understood = text != NULL;
        if (is_understood)
            bytes_put(out, text, strlen(text));
        free(text);
        return is_understood;
    }
    /* 32-bit MinGW puts an underscore before every name. */
    name += text_starts_with(name, "__Z") || text_starts_with(name, "__R");
    if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R"))
        return false;
    /* Rust's legacy names are also valid C++. */
    return run_safely(&rust, name, out) || (name[1] == 'Z' && run_safely(&cpp, name, out));
}

static bool is_made_of(const char *text, const char *letters)
{
    return text[0] && !text[strspn(text, letters)];
}

/* MinGW exports a C++ name without the extra underscore. Windows's own "_ZwClose" is no such. */
static bool is_mingw_export(const char *name)
{
    return text_starts_with(name, "_Z") && strspn(name + 2, DIGITS "NST") > 0;
}

/* Cuts off a symbol version ("@@GLIBC_2.14"), or the size of the arguments with the mark of their
 * calling convention ("_f@8", "@f@8", "f@@8"). Returns where the name then starts. */
static char *strip_at_sign(char *name)
{
    enum { SIZE_DIGITS = 4 };
    char *first = name + (name[0] == '@');
    char *sign = first + strspn(first, ALPHANUMERICS "_$.");
    if (sign == first || sign[0] != '@')
        return name;
    const char *rest = sign + 1 + (sign[1] == '@');
    if (is_made_of(rest, DIGITS) && strlen(rest) <= SIZE_DIGITS) {
        *sign = '\0';
        bool is_stdcall = name[0] == '_' && rest == sign + 1 && sign > name + 1;
        return first + (is_stdcall && !is_mingw_export(name));
    }
    if (first == name && strspn(rest, CAPITALS) > 0 && is_made_of(rest, ALPHANUMERICS "_."))
        *sign = '\0';
    return name;
}

/* Link-time optimisation adds a hash to the local names that it shares between files. */
static void strip_llvm_hash(char *name)
{
    char *mark = strstr(name, ".llvm.");
    if (mark && mark > name && is_made_of(mark + strlen(".llvm."), DIGITS "ABCDEF"))
        *mark = '\0';
}

static bool strip_ending(char *name, const char *ending)
{
    size_t size = strlen(name), ending_size = strlen(ending);
    if (size <= ending_size || strcmp(name + size - ending_size, ending) != 0)
        return false;
    name[size - ending_size] = '\0';
    return true;
}

static char *finish(struct bytes *out, const char *ending)
{
    bytes_printf(out, "%s", ending);
    char *text = (char *)out->items;
    if (out->count > DEMANGLED_LIMIT_BYTES) {
        text = array_allocate(DEMANGLED_LIMIT_BYTES + 1, 1);
        text_copy(text, DEMANGLED_LIMIT_BYTES + 1 - strlen("..."), (const char *)out->items);
        text_append(text, DEMANGLED_LIMIT_BYTES + 1, "...");
        ARRAY_FREE(out);
    }
    return text;
}

char *demangle(const char *name)
{
    if (strlen(name) > MANGLED_LIMIT_BYTES)
        return NULL;
    struct bytes out = {0};
    char *copy = text_duplicate(name);
    const char *ending = strip_ending(copy, "@plt") ? "@plt" : "";
    char *bare = strip_at_sign(copy);
    strip_llvm_hash(bare);
    if (!demangle_language(bare, &out)) {
        out.count = 0;
        bytes_printf(&out, "%s", bare);
    }
    free(copy);
    char *text = finish(&out, ending);
    if (text[0] && strcmp(text, name) != 0)
        return text;
    free(text);
    return NULL;
}
