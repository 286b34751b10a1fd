/* The parts of a function's name, as the tools of C++, Rust and the JIT runtimes write it. */
#pragma once

#include "decode/support/basics.h"

/* For where it shares a line. It empties the lists of types, and keeps the brackets that are part
 * of a name: "std::vector<>::resize()", "<app::Row as Clone>::clone", "main::<lambda_1>". */
void function_name_shorten(char *name);
/* The length of the identifier that starts here. */
size_t function_name_word_length(const char *text);
/* The bracket that closes the one that starts here, or else the end of the text. */
const char *function_name_closing(const char *bracket);
