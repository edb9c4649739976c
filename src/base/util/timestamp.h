/* RFC 3339 times. */
#ifndef BASE_UTIL_TIMESTAMP_H
#define BASE_UTIL_TIMESTAMP_H

#include <stdbool.h>
#include <stdint.h>

/* To whole seconds since 1970. */
bool time_parse(const char *text, int64_t *out);

/* As Go writes them: "500ms", "15s", "1m30s", "0". To seconds; false beyond a hundred years. */
bool duration_parse(const char *text, double *out);

/* The wall clock, in microseconds since 1970. */
int64_t time_micros(void);

/* "2026-01-31T12:00:00.000000Z": the API server insists on six digits in some fields, and takes
 * them in all. */
struct time_text {
    char text[40];
};
struct time_text time_format(int64_t micros);

#endif
