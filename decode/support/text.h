/* UTF-8 and UTF-16. Text from outside is kept as it came, and made harmless where it is shown. */
#pragma once

#include "decode/support/reader.h"

enum { REPLACEMENT_CHARACTER = 0xfffd };

/* Returns the next code point and steps over it; 0 at the end, without stepping.
 * A byte that is not valid UTF-8 yields REPLACEMENT_CHARACTER. */
uint32_t text_next_code(const char **text);
/* Writes one code point, without a NUL, and returns its length. */
size_t text_encode_code(uint32_t code, char out[4]);

/* False for control codes, and for the invisible marks that reorder or split a line. */
bool text_is_harmless(uint32_t code);

/* Copies as much as fits, cutting between characters. */
void text_copy(char *out, size_t size, const char *text);
/* Appends as much as fits. */
void text_append(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Read a NUL-ended string, which the end of the bytes also ends, keeping as much as fits. */
void text_read_utf16(struct reader *reader, char *out, size_t size);
void text_read_string(struct reader *reader, char *out, size_t size);

/* What follows the last slash or backslash. */
const char *text_base_name(const char *path);
bool text_starts_with(const char *text, const char *start);
/* The caller frees it. NULL gives NULL. */
char *text_duplicate(const char *text);

/* These ignore the case of ASCII letters, whatever the locale. */
int text_compare_ignoring_case(const char *a, const char *b);
bool text_equal_ignoring_case(const char *a, const char *b);
bool text_contains_ignoring_case(const char *text, const char *part);
/* The list ends with NULL. */
bool text_is_among(const char *text, const char *const *list);
