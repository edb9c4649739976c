/* Parses and formats RFC 3339 times and Go's durations. */
#ifndef BASE_UTIL_TIMESTAMP_H
#define BASE_UTIL_TIMESTAMP_H

#include <stdbool.h>
#include <stdint.h>

/* Parses a time into whole seconds since 1970. */
bool time_parse(const char *text, int64_t *out);

/* Parses a duration such as "500ms", "15s", "1m30s" or "0" into seconds. Returns false if it is
 * malformed, or longer than a hundred years. */
bool duration_parse(const char *text, double *out);

/* Returns the wall-clock time, in microseconds since 1970. */
int64_t time_micros(void);

/* A time such as "2026-01-31T12:00:00.000000Z". The API server requires six digits in some fields,
 * and accepts them in all. */
struct time_text {
    char text[40];
};
struct time_text time_format(int64_t micros);

#endif
