/* Formats a measured time for people to read. */
#ifndef BASE_OUTPUT_DURATION_H
#define BASE_OUTPUT_DURATION_H

#include <stdio.h>

struct duration_text {
    char text[32];
};

/* Returns the time to three significant digits, in the unit that suits it. */
static inline struct duration_text duration_format(double seconds)
{
    struct duration_text out;
    const char *unit = seconds >= 1 ? "s" : seconds >= 1e-3 ? "ms" : "us";
    double value = seconds >= 1 ? seconds : seconds >= 1e-3 ? seconds * 1e3 : seconds * 1e6;
    (void)snprintf(out.text, sizeof out.text, "%.*f %s",
                   value >= 100  ? 0
                   : value >= 10 ? 1
                                 : 2,
                   value, unit);
    return out;
}

#endif
