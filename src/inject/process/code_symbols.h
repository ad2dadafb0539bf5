/* Names addresses of loaded code as dladdr does. That reads an object's whole symbol table for each
   address, which is megabytes in PyTorch; here each table is indexed once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The strings are valid while the object is loaded. */
struct code_symbol {
    const char *object; /* empty for the program itself */
    uintptr_t bias;     /* added to the addresses in its file */
    uintptr_t base;     /* where it begins */
    const char *name;   /* NULL if no exported symbol covers the address */
    uintptr_t start;
};

/* Changes when an object is unloaded, since another may then come to lie at its addresses. */
uint64_t code_symbols_generation(void);

/* False if the address is in no object's code. The object must stay loaded meanwhile. */
bool code_symbols_find(uintptr_t address, struct code_symbol *symbol);
