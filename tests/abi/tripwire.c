/* Stands in for a driver, and leaves a mark that outlasts a dlclose. */
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>

__attribute__((constructor)) static void mark(void) { setenv("TRIPWIRE_LOADED", "1", 1); }
