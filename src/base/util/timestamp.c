/* Implements timestamp.h. */
#include "base/util/timestamp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Reads `count` digits and then one of `followers`, if any are given. */
static inline bool take_digits(const char **text, int count, const char *followers, int64_t *out)
{
    for (*out = 0; count--; ++*text) {
        if (**text < '0' || **text > '9')
            return false;
        *out = *out * 10 + (**text - '0');
    }
    if (!followers)
        return true;
    while (*followers && *followers != **text)
        followers++;
    *text += *followers != '\0';
    return *followers != '\0';
}

bool time_parse(const char *text, int64_t *out)
{
    int64_t year, month, day, hour, minute, second, zone_hours = 0, zone_minutes = 0;
    if (!take_digits(&text, 4, "-", &year) || !take_digits(&text, 2, "-", &month) ||
        !take_digits(&text, 2, "Tt ", &day) || !take_digits(&text, 2, ":", &hour) ||
        !take_digits(&text, 2, ":", &minute) || !take_digits(&text, 2, NULL, &second))
        return false;
    if (*text == '.')
        text += 1 + strspn(text + 1, "0123456789");
    char zone = *text;
    if (!zone || !strchr("Zz+-", *text++))
        return false;
    if ((zone == '+' || zone == '-') &&
        (!take_digits(&text, 2, ":", &zone_hours) || !take_digits(&text, 2, NULL, &zone_minutes)))
        return false;
    /* Counting from March puts the leap day last. */
    int64_t years = year - (month <= 2), months = (month + 9) % 12;
    int64_t days =
        years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day - 719469;
    *out = ((days * 24 + hour) * 60 + minute) * 60 + second +
           (zone == '-' ? 60 : -60) * (zone_hours * 60 + zone_minutes);
    return !*text && month >= 1 && month <= 12 && day >= 1 && day <= 31 && hour < 24 && minute < 60;
}

int64_t time_micros(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

struct time_text time_format(int64_t micros)
{
    struct time_text out;
    struct tm parts;
    size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S",
                             gmtime_r(&(time_t){micros / 1000000}, &parts));
    (void)snprintf(out.text + length, sizeof out.text - length, ".%06dZ", (int)(micros % 1000000));
    return out;
}

bool duration_parse(const char *text, double *out)
{
    *out = 0;
    if (strcmp(text, "0") == 0)
        return true;
    for (const char *at = text; *at; at++) {
        size_t digits = strspn(at, "0123456789.");
        char *end;
        double number = strtod(at, &end);
        if (!digits || end != at + digits || !*end || !strchr("hms", *end))
            return false;
        bool is_milli = strncmp(end, "ms", 2) == 0;
        *out += number * (is_milli ? 1e-3 : *end == 'h' ? 3600 : *end == 'm' ? 60 : 1);
        at = end + is_milli;
    }
    return *text && *out < 3.2e9;
}
