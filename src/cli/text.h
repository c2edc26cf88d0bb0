/* Printing bytes that come from outside: device names, paths, arguments. */
#ifndef GPUEVENT_CLI_TEXT_H
#define GPUEVENT_CLI_TEXT_H

#include <stdio.h>

/* Both write a byte that is not UTF-8 as the text \xNN. */

/* Control characters become \xNN too, so that no text can drive the terminal. */
void print_text(FILE* out, const char* text);

void print_json_string(FILE* out, const char* text);

#endif
