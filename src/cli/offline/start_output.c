/* Implements start_output.h. */
#include "cli/offline/start_output.h"

#include "base/output/grouping.h"
#include "base/util/timestamp.h"

#include <inttypes.h>

enum {
    AWAITED_ROWS = 5
};

static const char *timestamp(const struct offline *offline, int64_t time)
{
    return atom_format(offline->atoms, "%.19sZ", time_format(time * 1000000).text);
}

/* Rounds up, so that a promise stays true. */
static const char *from_now(const struct offline *offline, const struct start_answer *start,
                            int64_t time)
{
    int64_t seconds = time > start->now ? time - start->now : 0, minutes = (seconds + 59) / 60,
            hours = (minutes + 59) / 60;
    return seconds < 60   ? atom_format(offline->atoms, "%" PRId64 "s", seconds)
           : minutes < 60 ? atom_format(offline->atoms, "%" PRId64 "m", minutes)
           : hours <= 48
               ? atom_format(offline->atoms, "%" PRId64 "h%02" PRId64 "m", minutes / 60,
                             minutes % 60)
               : atom_format(offline->atoms, "%" PRId64 "d%02" PRId64 "h", hours / 24, hours % 24);
}

/* A dump without times has no clock to show. */
static const char *when(const struct offline *offline, const struct start_answer *start,
                        int64_t time)
{
    return start->now ? atom_format(offline->atoms, "%s (in %s)", timestamp(offline, time),
                                    from_now(offline, start, time))
                      : atom_format(offline->atoms, "%s from now", from_now(offline, start, time));
}

static const char *conditions(const struct offline *offline, const struct start_answer *start)
{
    return atom_format(offline->atoms,
                       "no other work arrives, no job restarts%s%s, and the nodes stay as they are",
                       start->proviso ? ", " : "", start->proviso ? start->proviso : "");
}

static void print_awaited(const struct offline *offline, const struct start_answer *start)
{
    struct text_table table = table_with("WAITS FOR\tENDS BY\tNOW");
    size_t shown = offline->is_wide || start->awaited.count <= AWAITED_ROWS ? start->awaited.count
                                                                            : AWAITED_ROWS;
    EACH_OF (const struct awaited_job, job, start->awaited.at, shown) {
        table_cell(&table, PLAIN, "%s", job->name);
        table_cell(&table, PLAIN, "%s", when(offline, start, job->ends_at));
        table_cell(&table, PLAIN, "%s", job->is_waiting ? "waiting" : "running");
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    if (shown < start->awaited.count)
        terminal_say(&offline->terminal, FAINT, 0, "... and %zu more; -o wide lists all",
                     start->awaited.count - shown);
}

static void print_times(const struct offline *offline, const struct start_answer *start)
{
    const struct terminal *terminal = &offline->terminal;
    const char *first = start->starting_first
                            ? atom_format(offline->atoms, ", after %zu other waiting job%s",
                                          start->starting_first, plural(start->starting_first))
                            : "";
    bool is_same = start->at_deadlines == start->latest;
    if (start->latest != NEVER) {
        terminal_say(terminal, BOLD, 0, "It starts by %s%s.", when(offline, start, start->latest),
                     is_same ? first : "");
        terminal_say(terminal, PLAIN, 2, "That holds however early other jobs end, if %s.",
                     conditions(offline, start));
    }
    if (!is_same)
        terminal_say(terminal, start->latest == NEVER ? BOLD : PLAIN,
                     start->latest == NEVER ? 0 : 2,
                     "If every job runs to its deadline, it starts at %s%s%s.",
                     start->is_approximate ? "about " : "",
                     when(offline, start, start->at_deadlines), first);
    if (start->latest == NEVER)
        terminal_say(terminal, UNSURE, 2, "That is no promise: %s.", start->reason);
    if (start->expires_at != NEVER)
        terminal_say(terminal, BAD, 2, "Its own deadline counts while it waits, and %s it at %s.",
                     start->expires_at > start->at_deadlines ? "may end" : "ends",
                     when(offline, start, start->expires_at));
    if (start->awaited.count)
        print_awaited(offline, start);
}

static void print_endings(const struct offline *offline, const struct start_answer *start)
{
    struct name_sample names = {0};
    EACH_IN (i, &start->awaited)
        sample_add(&names, start->awaited.at[i].name);
    const char *who = start->behind
                          ? atom_format(offline->atoms, "It waits behind %s, which", start->behind)
                          : "It";
    if (start->kind == START_IS_IMPOSSIBLE) {
        terminal_say(&offline->terminal, BOLD, 0,
                     "%s would not start even if every other job ended.", who);
        return;
    }
    terminal_say(&offline->terminal, BOLD, 0,
                 "%s has no start time. %s fit if %s ended, but %s no deadline.", who,
                 start->awaits_deadlines_too ? "Once the other jobs' deadlines pass, it would"
                                             : "It would",
                 offline_names(offline, &names), names.count == 1 ? "that has" : "they have");
    for (size_t i = 0; offline->is_wide && names.count > COUNT_OF(names.first) && i < names.count;
         i++)
        terminal_say(&offline->terminal, PLAIN, 2, "%s", start->awaited.at[i].name);
}

void start_print(const struct offline *offline, const struct start_answer *start)
{
    if (start->kind == START_IS_NOT_ASKED)
        return;
    terminal_blank_line(&offline->terminal);
    if (start->kind == START_FOLLOWS_DEADLINES)
        print_times(offline, start);
    else if (start->kind == START_IS_UNKNOWN)
        terminal_say(&offline->terminal, UNSURE, 0, "Cannot tell when it starts: it %s.",
                     start->reason);
    else
        print_endings(offline, start);
}

static void write_time(const struct offline *offline, json_writer *json, const char *key,
                       int64_t time)
{
    json_text(json, key, time == NEVER ? NULL : timestamp(offline, time));
}

void start_write(const struct offline *offline, json_writer *json, const struct start_answer *start)
{
    static const char *const kinds[] = {[START_FOLLOWS_DEADLINES] = "deadlines",
                                        [START_NEEDS_ENDINGS] = "endings",
                                        [START_IS_IMPOSSIBLE] = "never",
                                        [START_IS_UNKNOWN] = "unknown"};
    if (start->kind == START_IS_NOT_ASKED) {
        json_text(json, "start", NULL);
        return;
    }
    json_open_map(json, "start");
    json_text(json, "kind", kinds[start->kind]);
    write_time(offline, json, "now", start->now);
    write_time(offline, json, "latest", start->latest);
    json_text(json, "provided", start->latest == NEVER ? NULL : conditions(offline, start));
    json_text(json, "reason", start->reason);
    write_time(offline, json, "at_deadlines", start->at_deadlines);
    json_bool(json, "approximate", start->is_approximate);
    json_integer(json, "starting_first", (int64_t)start->starting_first);
    write_time(offline, json, "expires", start->expires_at);
    json_text(json, "behind", start->behind);
    json_open_list(json, "waits_for");
    EACH_OF (const struct awaited_job, job, start->awaited.at, start->awaited.count) {
        json_open_map(json, NULL);
        json_text(json, "job", job->name);
        write_time(offline, json, "ends_by", job->ends_at);
        json_close_map(json);
    }
    json_close_list(json);
    json_close_map(json);
}
