/* The live scheduler's log. It writes one JSON object a line to standard error, with the keys
 * "time", "level" and "msg". */
#ifndef BASE_OUTPUT_LOG_H
#define BASE_OUTPUT_LOG_H

#include "base/output/json.h"

enum level {
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARNING,
    LEVEL_ERROR,
};

/* Sets the lowest level that is written. The default is LEVEL_INFO. */
void log_set_level(enum level least);

/* Starts a line, or returns NULL if it is not to be written. `message` must be a string literal.
 * Each warning or error is written at most 20 times in 10 seconds, and its next line says how many
 * were "suppressed". */
json_writer *log_begin(enum level level, const char *message);
void log_end(json_writer *json);

/* Logs a line whose values are all strings. The message is followed by keys and their values. A
 * NULL value is left out. */
#define LOG(level, ...) log_texts(level, (const char *const[]){__VA_ARGS__, NULL})
void log_texts(enum level level, const char *const *words);

#endif
