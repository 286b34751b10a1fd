/* Microsoft publishes no grammar. This follows what its compiler and clang write, which Agner Fog's
 * "Calling conventions" describes in part. A failure moves the parser to the end of its text, where
 * every rule soon returns, so it is asked only once whether all went well. */
#include "decode/image/undecorate.h"

#include "decode/image/decorations.h"
#include "decode/support/array.h"
#include "decode/support/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { DEPTH_LIMIT = 128, PIECES_LIMIT_BYTES = 1024 * 1024, BACK_REFERENCES = 10 };

/* A digit stands for one of the first names, or types of parameters. Each template has its own. */
struct back_references {
    struct known_name {
        const char *decorated, *text;
        size_t decorated_bytes;
    } names[BACK_REFERENCES];
    const char *types[BACK_REFERENCES];
    unsigned name_count, type_count;
};

struct parser {
    const char *next;
    bool has_failed;
    unsigned depth;
    struct back_references *known;
    ARRAY(char *) pieces; /* every text that was made */
    size_t pieces_bytes;
};

/* A pointer's star goes between the two sides: "int (" and ")[3]". */
struct type {
    const char *left, *right;
    const char *convention; /* only of a function */
    bool is_array;
};

/* The last part of a symbol's name. Some can be spelt only once more has been read. */
struct own_name {
    enum { NAME_PLAIN, NAME_CONSTRUCTOR, NAME_DESTRUCTOR, NAME_CONVERSION } kind;
    const char *text, *arguments;
};

/* What follows a symbol's name, as far as it shows in the result. */
struct symbol_encoding {
    const char *returned, *thunk;
};

static struct type read_type(struct parser *parser);
static struct own_name read_own_name(struct parser *parser);
static const char *read_symbol(struct parser *parser);

static const char *fail(struct parser *parser)
{
    parser->has_failed = true;
    parser->next = "";
    return "";
}

static PRINTF_LIKE(2, 3) const char *spell(struct parser *parser, const char *format, ...)
{
    va_list values;
    if (parser->has_failed)
        return "";
    va_start(values, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, values) + 1;
    va_end(values);
    parser->pieces_bytes += size;
    if (parser->pieces_bytes > PIECES_LIMIT_BYTES)
        return fail(parser);
    char *piece = array_allocate(size, 1);
    va_start(values, format);
    vsnprintf(piece, size, format, values);
    va_end(values);
    return *ARRAY_PUSH(&parser->pieces) = piece;
}

static const char *join(struct parser *parser, const char *one, const char *mark, const char *other)
{
    return !one[0] ? other : !other[0] ? one : spell(parser, "%s%s%s", one, mark, other);
}

static bool take(struct parser *parser, const char *code)
{
    bool is_next = text_starts_with(parser->next, code);
    parser->next += is_next ? strlen(code) : 0;
    return is_next;
}

/* Which of the letters from `first` to `last` is next, counting from zero; or -1. */
static int take_among(struct parser *parser, char first, char last)
{
    return *parser->next >= first && *parser->next <= last ? *parser->next++ - first : -1;
}

static void expect(struct parser *parser, const char *code)
{
    if (!take(parser, code))
        fail(parser);
}

static bool list_goes_on(struct parser *parser)
{
    return !parser->has_failed && !take(parser, "@");
}

static void descend(struct parser *parser)
{
    if (++parser->depth > DEPTH_LIMIT)
        fail(parser);
}

/* A digit is one to ten. Other numbers are in hex, with A to P as digits. */
static int64_t read_number(struct parser *parser)
{
    bool is_negative = take(parser, "?");
    int digit = take_among(parser, '0', '9');
    uint64_t value = digit < 0 ? 0 : (uint64_t)digit + 1;
    if (digit < 0) {
        while ((digit = take_among(parser, 'A', 'P')) >= 0)
            value = value << 4 | (uint64_t)digit;
        expect(parser, "@");
    }
    return (int64_t)(is_negative ? -value : value);
}

static const char *read_offsets(struct parser *parser, int count)
{
    const char *list = "";
    while (count-- > 0)
        list = join(parser, list, ",", spell(parser, "%" PRId32, (int32_t)read_number(parser)));
    return list;
}

static const char *remember_name(struct parser *parser, const char *start, const char *text)
{
    struct back_references *known = parser->known;
    if (parser->has_failed || known->name_count == BACK_REFERENCES)
        return text;
    size_t size = (size_t)(parser->next - start);
    for (struct known_name *name = known->names; name < known->names + known->name_count; name++)
        if (name->decorated_bytes == size && memcmp(name->decorated, start, size) == 0)
            return text;
    known->names[known->name_count++] = (struct known_name){start, text, size};
    return text;
}

static const char *read_word(struct parser *parser)
{
    const char *start = parser->next, *end = strchr(start, '@');
    if (!end || end == start || start[0] == '?')
        return fail(parser);
    parser->next = end + 1;
    return spell(parser, "%.*s", (int)(end - start), start);
}

static const char *read_identifier(struct parser *parser)
{
    const char *start = parser->next;
    int index = take_among(parser, '0', '9');
    if (index < 0)
        return remember_name(parser, start, read_word(parser));
    return index < (int)parser->known->name_count ? parser->known->names[index].text : fail(parser);
}

static const char *whole_type(struct parser *parser, struct type type)
{
    if (type.convention || type.is_array)
        return spell(parser, "%s %s%s", type.left, type.is_array ? "" : type.convention,
                     type.right);
    return join(parser, type.left, "", type.right);
}

static const char *read_template_value(struct parser *parser)
{
    int form;
    if (take(parser, "0"))
        return spell(parser, "%" PRId64, read_number(parser));
    if (take(parser, "1"))
        return spell(parser, "&%s", read_symbol(parser));
    if (take(parser, "E"))
        return read_symbol(parser);
    /* The rest are pointers to members: of data, and then of functions. */
    if ((form = take_among(parser, 'F', 'G')) >= 0)
        return spell(parser, "{%s}", read_offsets(parser, form + 2));
    if ((form = take_among(parser, 'H', 'J')) < 0)
        return fail(parser);
    const char *function = *parser->next == '?' ? read_symbol(parser) : "";
    return spell(parser, "{%s}", join(parser, function, ",", read_offsets(parser, form + 1)));
}

static const char *read_template_argument(struct parser *parser)
{
    if (take(parser, "$$V") || take(parser, "$$$V") || take(parser, "$$Z") || take(parser, "$S"))
        return ""; /* an empty pack, or the end of one */
    if (take(parser, "$M")) {
        read_type(parser); /* of an `auto` value */
        return read_template_value(parser);
    }
    if (!text_starts_with(parser->next, "$$") && take(parser, "$"))
        return read_template_value(parser);
    bool is_qualified = text_starts_with(parser->next, "$$C"); /* MSVC writes "<int const >" */
    return join(parser, whole_type(parser, read_type(parser)), "", is_qualified ? " " : "");
}

static struct own_name read_template(struct parser *parser)
{
    struct back_references own = {0}, *outer = parser->known;
    const char *list = "";
    descend(parser);
    parser->known = &own;
    struct own_name name = read_own_name(parser);
    while (list_goes_on(parser))
        list = join(parser, list, ",", read_template_argument(parser));
    name.arguments =
        spell(parser, "<%s%s>", list, list[0] && list[strlen(list) - 1] == '>' ? " " : "");
    parser->known = outer;
    parser->depth--;
    return name;
}

static struct own_name read_own_name(struct parser *parser)
{
    if (take(parser, "?$"))
        return read_template(parser);
    if (take(parser, "?0"))
        return (struct own_name){NAME_CONSTRUCTOR, "", ""};
    if (take(parser, "?1"))
        return (struct own_name){NAME_DESTRUCTOR, "", ""};
    if (take(parser, "?B"))
        return (struct own_name){NAME_CONVERSION, "", ""};
    const char *text;
    if (take(parser, "?__K"))
        text = spell(parser, "operator \"\"%s", read_identifier(parser));
    else if (take(parser, "?"))
        text = decorations_take_special_name(&parser->next);
    else
        text = read_identifier(parser);
    return (struct own_name){NAME_PLAIN, text ? text : fail(parser), ""};
}

/* A class, a namespace, or a numbered block of a function. */
static const char *read_scope(struct parser *parser)
{
    const char *start = parser->next;
    if (take(parser, "?$")) {
        struct own_name name = read_template(parser);
        if (name.kind != NAME_PLAIN)
            return fail(parser);
        return remember_name(parser, start, join(parser, name.text, "", name.arguments));
    }
    if (take(parser, "?A")) {
        if (!take(parser, "@"))
            read_word(parser);
        return remember_name(parser, start, "`anonymous namespace'");
    }
    if (!take(parser, "?"))
        return read_identifier(parser);
    int64_t block = read_number(parser);
    expect(parser, "?");
    return spell(parser, "`%s'::`%" PRId64 "'", read_symbol(parser), block);
}

/* Scopes are listed from the inside out. */
static const char *read_scopes_around(struct parser *parser, const char *name)
{
    while (list_goes_on(parser))
        name = join(parser, read_scope(parser), "::", name);
    return name;
}

static const char *read_qualified_name(struct parser *parser)
{
    return read_scopes_around(parser, read_scope(parser));
}

static const char *qualifiers_of(struct parser *parser, int bits)
{
    static const char *const words[] = {"", " const", " volatile", " const volatile"};
    return bits < 0 ? fail(parser) : words[bits];
}

static const char *read_qualifiers(struct parser *parser)
{
    return qualifiers_of(parser, take_among(parser, 'A', 'D'));
}

/* __ptr64, __restrict and __unaligned. */
static void skip_pointer_modifiers(struct parser *parser)
{
    take(parser, "E");
    take(parser, "I");
    take(parser, "F");
}

static struct type read_type_with(struct parser *parser, const char *qualifiers)
{
    struct type type = read_type(parser);
    size_t size = strlen(type.left), added = strlen(qualifiers);
    /* A pointer that is pointed to has its qualifiers written twice. */
    if (size < added || strcmp(type.left + size - added, qualifiers) != 0)
        type.left = join(parser, type.left, "", qualifiers);
    return type;
}

static const char *read_parameter(struct parser *parser)
{
    struct back_references *known = parser->known;
    const char *start = parser->next;
    int index = take_among(parser, '0', '9');
    if (index >= 0)
        return index < (int)known->type_count ? known->types[index] : fail(parser);
    const char *type = whole_type(parser, read_type(parser));
    if (!parser->has_failed && parser->next - start > 1 && known->type_count < BACK_REFERENCES)
        known->types[known->type_count++] = type;
    return type;
}

static const char *read_parameters(struct parser *parser)
{
    const char *list = "";
    if (take(parser, "X"))
        return "void";
    while (list_goes_on(parser)) {
        if (take(parser, "Z"))
            return join(parser, list, ",", "...");
        list = join(parser, list, ",", read_parameter(parser));
    }
    return list;
}

static const char *read_qualifiers_of_this(struct parser *parser)
{
    skip_pointer_modifiers(parser);
    const char *reference = take(parser, "G") ? " &" : take(parser, "H") ? " &&" : "";
    return join(parser, read_qualifiers(parser), "", reference);
}

static const char *read_calling_convention(struct parser *parser)
{
    const char *convention = decorations_take_calling_convention(&parser->next);
    return convention ? convention : fail(parser);
}

/* `returned` may be NULL. */
static struct type read_function(struct parser *parser, bool has_this, const char **returned)
{
    const char *qualifiers = has_this ? read_qualifiers_of_this(parser) : "";
    const char *convention = read_calling_convention(parser);
    struct type result = {.left = "", .right = ""};
    if (!take(parser, "@"))
        result = read_type_with(parser, take(parser, "?") ? read_qualifiers(parser) : "");
    if (returned)
        *returned = whole_type(parser, result);
    const char *parameters = read_parameters(parser);
    bool is_noexcept = take(parser, "_E");
    if (!is_noexcept)
        expect(parser, "Z");
    return (struct type){.left = result.left,
                         .right = spell(parser, "(%s)%s%s%s", parameters, qualifiers,
                                        is_noexcept ? " noexcept" : "", result.right),
                         .convention = convention};
}

static struct type read_pointer_type(struct parser *parser, const char *mark, int own_qualifiers)
{
    struct type target;
    const char *class = "";
    if (take(parser, "6")) {
        target = read_function(parser, false, NULL);
    } else if (take(parser, "8")) {
        class = read_qualified_name(parser);
        target = read_function(parser, true, NULL);
    } else {
        skip_pointer_modifiers(parser);
        int of_member = take_among(parser, 'Q', 'T');
        class = of_member < 0 ? "" : read_qualified_name(parser);
        target = read_type_with(parser, of_member < 0 ? read_qualifiers(parser)
                                                      : qualifiers_of(parser, of_member));
    }
    mark = join(parser, join(parser, class, "::", mark), "", qualifiers_of(parser, own_qualifiers));
    if (target.convention)
        mark = join(parser, target.convention, class[0] ? " " : "", mark);
    bool is_bracketed = target.convention || target.is_array;
    return (struct type){.left = join(parser, target.left, is_bracketed ? " (" : " ", mark),
                         .right = join(parser, is_bracketed ? ")" : "", "", target.right)};
}

static struct type read_array(struct parser *parser)
{
    const char *bounds = "";
    for (int64_t rank = read_number(parser); rank > 0 && !parser->has_failed; rank--)
        bounds = spell(parser, "%s[%" PRId64 "]", bounds, read_number(parser));
    struct type item = read_type_with(parser, take(parser, "$$C") ? read_qualifiers(parser) : "");
    return (struct type){item.left, join(parser, bounds, "", item.right), .is_array = true};
}

static const char *read_named_type(struct parser *parser)
{
    if (take_among(parser, 'T', 'V') >= 0 || take(parser, "$$Y"))
        return read_qualified_name(parser);
    if (take(parser, "W4"))
        return spell(parser, "enum %s", read_qualified_name(parser));
    if (take(parser, "?")) /* "<auto>" */
        return read_qualified_name(parser);
    const char *basic = decorations_take_basic_type(&parser->next);
    return basic ? basic : fail(parser);
}

static struct type read_type(struct parser *parser)
{
    struct type type;
    descend(parser);
    int pointer = take_among(parser, 'P', 'S');
    if (pointer >= 0)
        type = read_pointer_type(parser, "*", pointer);
    else if (take(parser, "A"))
        type = read_pointer_type(parser, "&", 0);
    else if (take(parser, "$$Q"))
        type = read_pointer_type(parser, "&&", 0);
    else if (take(parser, "$$A6"))
        type = read_function(parser, false, NULL);
    else if (take(parser, "$$A8@@"))
        type = read_function(parser, true, NULL);
    else if (take(parser, "$$C"))
        type = read_type_with(parser, read_qualifiers(parser));
    else if (take(parser, "$$B"))
        type = read_type(parser);
    else if (take(parser, "Y"))
        type = read_array(parser);
    else
        type = (struct type){.left = read_named_type(parser), .right = ""};
    parser->depth--;
    return type;
}

/* False when the symbol is a function. */
static bool skip_data_encoding(struct parser *parser)
{
    if (take_among(parser, '0', '4') >= 0) { /* a variable */
        read_type(parser);
        skip_pointer_modifiers(parser);
        if (take_among(parser, 'Q', 'T') >= 0)
            read_qualified_name(parser);
        else
            read_qualifiers(parser);
    } else if (take(parser, "5")) { /* a guard */
        if (*parser->next)
            read_number(parser);
    } else if (take_among(parser, '6', '7') >= 0) { /* a table, and the bases that it is for */
        read_qualifiers(parser);
        while (list_goes_on(parser))
            read_qualified_name(parser);
    } else {
        return false;
    }
    return true;
}

static struct symbol_encoding read_encoding(struct parser *parser)
{
    /* Each kind has two letters, for each of private, protected and public. */
    enum { MEMBER, STATIC_MEMBER, VIRTUAL_MEMBER, ADJUSTOR, KINDS };
    struct symbol_encoding encoding = {"", ""};
    take(parser, "$$J0"); /* extern "C" */
    if (take(parser, "9") || skip_data_encoding(parser))
        return encoding;
    if (take(parser, "$B")) {
        encoding.thunk = spell(parser, "{%s,{flat}}", read_offsets(parser, 1));
        expect(parser, "A");
        read_calling_convention(parser);
        return encoding;
    }
    int letter = take_among(parser, 'A', 'X'),
        kind = letter < 0 ? STATIC_MEMBER : letter / 2 % KINDS;
    if (kind == ADJUSTOR) {
        encoding.thunk = spell(parser, "`adjustor{%s}'", read_offsets(parser, 1));
    } else if (letter < 0 && !take(parser, "Y")) {
        expect(parser, "$");
        bool is_extended = take(parser, "R");
        if (take_among(parser, '0', '5') < 0)
            fail(parser);
        encoding.thunk = spell(parser, "`vtordisp%s{%s}'", is_extended ? "ex" : "",
                               read_offsets(parser, is_extended ? 4 : 2));
        kind = VIRTUAL_MEMBER;
    }
    read_function(parser, kind != STATIC_MEMBER, &encoding.returned);
    return encoding;
}

/* A function that sets up or ends a global variable. */
static const char *read_variable_helper(struct parser *parser, const char *what)
{
    bool is_member = parser->next[0] == '?' && parser->next[1] != '$';
    const char *variable = is_member ? read_symbol(parser) : read_scope(parser);
    if (is_member)
        expect(parser, "@");
    const char *name = read_scopes_around(parser, spell(parser, "`%s for '%s''", what, variable));
    read_encoding(parser);
    return name;
}

static const char *read_declared_symbol(struct parser *parser)
{
    struct own_name own = read_own_name(parser);
    const char *class = *parser->next == '@' ? "" : read_scope(parser);
    const char *scopes = read_scopes_around(parser, class);
    struct symbol_encoding encoding = read_encoding(parser);
    const char *name = own.text;
    if (own.kind == NAME_CONVERSION)
        name = spell(parser, "operator%s %s", own.arguments, encoding.returned);
    else if (own.kind == NAME_PLAIN)
        name = join(parser, name, "", own.arguments);
    else
        name = spell(parser, "%s%s%s", own.kind == NAME_DESTRUCTOR ? "~" : "",
                     class[0] ? class : fail(parser), own.arguments);
    name = join(parser, scopes, "::", name);
    return encoding.thunk[0] ? spell(parser, "[thunk]:%s%s", name, encoding.thunk) : name;
}

static const char *read_symbol(struct parser *parser)
{
    const char *name;
    descend(parser);
    expect(parser, "?");
    if (take(parser, "?__E"))
        name = read_variable_helper(parser, "dynamic initializer");
    else if (take(parser, "?__F"))
        name = read_variable_helper(parser, "dynamic atexit destructor");
    else
        name = read_declared_symbol(parser);
    parser->depth--;
    return name;
}

char *undecorate(const char *name)
{
    struct back_references known = {0};
    struct parser parser = {.next = name, .known = &known};
    const char *text = read_symbol(&parser);
    char *result = parser.has_failed || *parser.next ? NULL : text_duplicate(text);
    ARRAY_EACH (piece, &parser.pieces)
        free(*piece);
    ARRAY_FREE(&parser.pieces);
    return result;
}
