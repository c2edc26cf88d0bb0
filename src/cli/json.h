/* Writes one indented JSON document to standard output. Outside an object, a key is NULL. */
#ifndef GPUEVENT_CLI_JSON_H
#define GPUEVENT_CLI_JSON_H

#include <stdbool.h>

typedef struct {
    int depth;
    bool has_items;
} json_writer;

/* `bracket` is one of {[ and then one of }]. */
void json_open(json_writer* json, const char* key, char bracket);
void json_close(json_writer* json, char bracket);

void json_null(json_writer* json, const char* key);
void json_bool(json_writer* json, const char* key, bool value);
void json_integer(json_writer* json, const char* key, long long value);

/* null if it is not finite. */
void json_number(json_writer* json, const char* key, double value);

/* null if it is NULL. */
void json_string(json_writer* json, const char* key, const char* value);

#endif
