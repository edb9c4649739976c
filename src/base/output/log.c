/* Implements log.h. */
#include "base/output/log.h"

#include "base/util/clock.h"
#include "base/util/timestamp.h"

enum {
    BURST_LINES = 20,
    BURST_SECONDS = 10,
};

static enum level least_level = LEVEL_INFO;
static struct text line;

static struct burst {
    const char *message;
    double began;
    int64_t lines, suppressed;
} bursts[64];

void log_set_level(enum level least)
{
    least_level = least;
}

/* Returns the rate limit's state for a message. If there were more messages than entries, the rest
 * would share the last entry. */
static struct burst *burst_of(const char *message)
{
    struct burst *burst = bursts;
    while (burst->message && burst->message != message && burst < bursts + COUNT_OF(bursts) - 1)
        burst++;
    burst->message = message;
    if (clock_seconds() - burst->began > BURST_SECONDS) {
        burst->began = clock_seconds();
        burst->lines = 0;
    }
    return burst;
}

json_writer *log_begin(enum level level, const char *message)
{
    static const char *const names[] = {"debug", "info", "warning", "error"};
    if (level < least_level)
        return NULL;
    struct burst *burst = level >= LEVEL_WARNING ? burst_of(message) : NULL;
    if (burst && ++burst->lines > BURST_LINES && least_level != LEVEL_DEBUG) {
        burst->suppressed++;
        return NULL;
    }
    json_writer *json = json_begin_line(&line);
    json_text(json, "time", time_format(time_micros()).text);
    json_text(json, "level", names[level]);
    json_text(json, "msg", message);
    if (burst && burst->suppressed) {
        json_integer(json, "suppressed", burst->suppressed);
        burst->suppressed = 0;
    }
    return json;
}

void log_end(json_writer *json)
{
    json_end(json);
    text_append(&line, "\n", 1);
    (void)fwrite(line.at, 1, line.count, stderr);
    line.count = 0;
}

void log_texts(enum level level, const char *const *words)
{
    json_writer *json = log_begin(level, *words++);
    if (!json)
        return;
    for (; *words; words += 2)
        if (words[1])
            json_text(json, words[0], words[1]);
    log_end(json);
}
