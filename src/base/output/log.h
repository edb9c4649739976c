/* A daemon's log: one JSON object a line, on standard error, with "time", "level" and "msg". */
#ifndef BASE_OUTPUT_LOG_H
#define BASE_OUTPUT_LOG_H

#include "base/output/json.h"

enum level {
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARNING,
    LEVEL_ERROR,
};

/* LEVEL_INFO at first. */
void log_set_level(enum level least);

/* NULL if the line is not wanted. `message` is a literal. One warning or error is written at most
 * 20 times in 10 seconds, and its next line says how many were "suppressed". */
json_writer *log_begin(enum level level, const char *message);
void log_end(json_writer *json);

/* For a line of texts: after the message come keys and their values. A NULL value is left out. */
#define LOG(level, ...) log_texts(level, (const char *const[]){__VA_ARGS__, NULL})
void log_texts(enum level level, const char *const *words);

#endif
