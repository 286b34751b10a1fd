/* The modules that stacks pass through. The loader finds one by its address without any lock. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

/* It differs while a module lies where another did, so that their stacks are told apart. */
extern _Atomic uint64_t modules_salt;

bool modules_begin(void);
/* Logs the module that holds the code, if it is new. Returns its index of unwind data, or NULL. */
const uint8_t *modules_note(uintptr_t address);
/* With the table lock held. Returns whether the block was the loader's record of a known module. */
bool modules_forget(const void *block);
