#include "decode/image/decorations.h"

#include "decode/support/text.h"

#include <string.h>

struct code {
    const char *letters, *meaning;
};

static const struct code operators[] = {
    {"2", "operator new"},        {"3", "operator delete"}, {"4", "operator="},
    {"5", "operator>>"},          {"6", "operator<<"},      {"7", "operator!"},
    {"8", "operator=="},          {"9", "operator!="},      {"A", "operator[]"},
    {"C", "operator->"},          {"D", "operator*"},       {"E", "operator++"},
    {"F", "operator--"},          {"G", "operator-"},       {"H", "operator+"},
    {"I", "operator&"},           {"J", "operator->*"},     {"K", "operator/"},
    {"L", "operator%"},           {"M", "operator<"},       {"N", "operator<="},
    {"O", "operator>"},           {"P", "operator>="},      {"Q", "operator,"},
    {"R", "operator()"},          {"S", "operator~"},       {"T", "operator^"},
    {"U", "operator|"},           {"V", "operator&&"},      {"W", "operator||"},
    {"X", "operator*="},          {"Y", "operator+="},      {"Z", "operator-="},
    {"_0", "operator/="},         {"_1", "operator%="},     {"_2", "operator>>="},
    {"_3", "operator<<="},        {"_4", "operator&="},     {"_5", "operator|="},
    {"_6", "operator^="},         {"_U", "operator new[]"}, {"_V", "operator delete[]"},
    {"__L", "operator co_await"}, {"__M", "operator<=>"},
};

static const struct code made_by_compiler[] = {
    {"_7", "`vftable'"},
    {"_8", "`vbtable'"},
    {"_9", "`vcall'"},
    {"_B", "`local static guard'"},
    {"_D", "`vbase destructor'"},
    {"_E", "`vector deleting destructor'"},
    {"_F", "`default constructor closure'"},
    {"_G", "`scalar deleting destructor'"},
    {"_H", "`vector constructor iterator'"},
    {"_I", "`vector destructor iterator'"},
    {"_J", "`vector vbase constructor iterator'"},
    {"_K", "`virtual displacement map'"},
    {"_L", "`eh vector constructor iterator'"},
    {"_M", "`eh vector destructor iterator'"},
    {"_N", "`eh vector vbase constructor iterator'"},
    {"_O", "`copy constructor closure'"},
    {"_S", "`local vftable'"},
    {"_T", "`local vftable constructor closure'"},
    {"_X", "`placement delete closure'"},
    {"_Y", "`placement delete[] closure'"},
    {"__C", "`eh vector copy constructor iterator'"},
    {"__D", "`eh vector vbase copy constructor iterator'"},
    {"__G", "`vector copy constructor iterator'"},
    {"__H", "`vector vbase copy constructor iterator'"},
    {"__J", "`local static thread guard'"},
};

static const struct code basic_types[] = {
    {"C", "signed char"},
    {"D", "char"},
    {"E", "unsigned char"},
    {"F", "short"},
    {"G", "unsigned short"},
    {"H", "int"},
    {"I", "unsigned int"},
    {"J", "long"},
    {"K", "unsigned long"},
    {"M", "float"},
    {"N", "double"},
    {"O", "long double"},
    {"X", "void"},
    {"_J", "__int64"},
    {"_K", "unsigned __int64"},
    {"_L", "__int128"},
    {"_M", "unsigned __int128"},
    {"_N", "bool"},
    {"_P", "auto"},
    {"_Q", "char8_t"},
    {"_S", "char16_t"},
    {"_T", "decltype(auto)"},
    {"_U", "char32_t"},
    {"_W", "wchar_t"},
    {"$$T", "std::nullptr_t"},
};

static const struct code calling_conventions[] = {
    {"A", "__cdecl"},    {"C", "__pascal"},  {"E", "__thiscall"},   {"G", "__stdcall"},
    {"I", "__fastcall"}, {"M", "__clrcall"}, {"Q", "__vectorcall"},
};

static const char *take_code(const char **text, const struct code *codes, size_t count)
{
    for (const struct code *code = codes; code < codes + count; code++) {
        if (text_starts_with(*text, code->letters)) {
            *text += strlen(code->letters);
            return code->meaning;
        }
    }
    return NULL;
}

const char *decorations_take_special_name(const char **text)
{
    const char *name = take_code(text, operators, COUNT_OF(operators));
    return name ? name : take_code(text, made_by_compiler, COUNT_OF(made_by_compiler));
}

const char *decorations_take_basic_type(const char **text)
{
    return take_code(text, basic_types, COUNT_OF(basic_types));
}

const char *decorations_take_calling_convention(const char **text)
{
    return take_code(text, calling_conventions, COUNT_OF(calling_conventions));
}
