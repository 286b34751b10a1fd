/* The modules that stacks pass through. The loader finds one by its address without any lock. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

/* It differs while a module lies where another did, so that their stacks are told apart. */
extern _Atomic uint64_t modules_salt;

bool modules_begin(void);
/* Logs the module that holds the code, if it is new. Returns its index of unwind data, or NULL. */
const uint8_t *modules_note(uintptr_t address);
/* What lies at a return address, when no unwind data tells. */
enum return_site { SITE_OUTSIDE_MODULES, SITE_AFTER_CALL, SITE_NO_RETURN };
enum return_site modules_examine(uintptr_t return_address);
/* With the table lock held. Returns whether the block was the loader's record of a known module. */
bool modules_forget(const void *block);
