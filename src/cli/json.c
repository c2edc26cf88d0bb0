#include "json.h"

#include <math.h>
#include <stdio.h>

#include "text.h"

static void break_line(const json_writer* json) { printf("\n%*s", 2 * json->depth, ""); }

static void begin_item(json_writer* json, const char* key) {
    if (json->has_items) putchar(',');
    if (json->depth > 0) break_line(json);
    if (key != NULL) printf("\"%s\": ", key);
    json->has_items = true;
}

void json_open(json_writer* json, const char* key, char bracket) {
    begin_item(json, key);
    putchar(bracket);
    json->depth++;
    json->has_items = false;
}

void json_close(json_writer* json, char bracket) {
    json->depth--;
    if (json->has_items) break_line(json);
    putchar(bracket);
    if (json->depth == 0) putchar('\n');
    json->has_items = true;
}

void json_null(json_writer* json, const char* key) {
    begin_item(json, key);
    fputs("null", stdout);
}

void json_bool(json_writer* json, const char* key, bool value) {
    begin_item(json, key);
    fputs(value ? "true" : "false", stdout);
}

void json_integer(json_writer* json, const char* key, long long value) {
    begin_item(json, key);
    printf("%lld", value);
}

void json_number(json_writer* json, const char* key, double value) {
    if (!isfinite(value)) {
        json_null(json, key);
        return;
    }
    begin_item(json, key);
    printf("%.3f", value); /* the command never leaves the C locale, so this is a point */
}

void json_string(json_writer* json, const char* key, const char* value) {
    if (value == NULL) {
        json_null(json, key);
        return;
    }
    begin_item(json, key);
    print_json_string(stdout, value);
}
