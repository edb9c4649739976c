/* Implements progress.h. */
#include "base/output/progress.h"

#include "base/output/terminal.h"
#include "base/util/clock.h"

#include <unistd.h>

enum {
    COLUMNS_BESIDE_SUBJECT = 36
};

static double next_at;
static bool is_shown;

bool progress_begin(void)
{
    next_at = clock_seconds() + 0.5;
    return isatty(STDERR_FILENO) && !text_is(getenv("TERM"), "dumb");
}

void progress_show(const char *verb, const char *subject, const char *format, ...)
{
    if (clock_seconds() < next_at)
        return;
    next_at = clock_seconds() + 0.1;
    is_shown = true;
    struct terminal terminal = terminal_open(stderr);
    (void)fprintf(stderr, "\r%s ", verb);
    terminal_put(&terminal, PLAIN, subject, terminal.width - COLUMNS_BESIDE_SUBJECT);
    va_list args;
    va_start(args, format);
    (void)vfprintf(stderr, format, args);
    va_end(args);
    (void)fputs("\033[K", stderr);
}

void progress_end(void)
{
    if (is_shown)
        (void)fputs("\r\033[K", stderr);
    is_shown = false;
}
