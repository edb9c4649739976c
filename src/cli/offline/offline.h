/* What the commands that read a dump share: its dialect, loading it, and the end of every answer.
 */
#ifndef CLI_OFFLINE_OFFLINE_H
#define CLI_OFFLINE_OFFLINE_H

#include "base/output/grouping.h"
#include "base/output/json.h"
#include "base/output/table.h"
#include "cli/options/options.h"
#include "whatif/questions/simulation.h"

enum {
    TABLE_ROWS = 30, /* in one section; `-o wide` has no limit */
    PAGE_ROWS = 500,
};

/* What an answer says of a node, for the page's map. Later ones weigh more. */
enum mark {
    NO_MARK,
    MARK_SUITS,
    MARK_GAINS,
    MARK_NEW,
    MARK_GOES,
    MARK_FAILS,
};

/* What an answer says beyond its verdict, by which the variants of one question are compared. */
struct gist {
    const char *plan; /* of a search, which holds only if every variant finds the same; or NULL */
    int64_t hope;     /* the more room it finds, the higher */
};

struct offline {
    const struct options *options;
    struct frontend *frontend;
    struct simulation *sim;
    struct atoms *atoms; /* the dialect's, like the notes */
    struct notes *notes;
    struct terminal terminal;
    bool is_wide;
    double loaded_at, load_seconds, place_seconds;
    struct map marks; /* a node's name -> enum mark */
    struct gist gist;
    bool proposal_fails;
    bool shows_pending; /* the answer does, so the page need not */
};

/* Loads the input, then calls `answer`, which returns the exit status. */
int offline_run(const struct options *options, int (*answer)(struct offline *, stow_error *),
                stow_error *err);
/* Call when the work is done, and before printing. False if it has failed on bad input. */
bool offline_stop_clock(struct offline *offline);
void offline_mark(struct offline *offline, const char *node, enum mark mark);

/* For a question that comes on top of a play. `proposal` gets the verdict on -f, or a yes. */
stow_status offline_play_first(struct offline *offline, struct plan_view *proposal,
                               stow_error *err);
/* The verdict on both. */
enum verdict offline_verdict(const struct offline *offline, const struct plan_view *proposal,
                             bool is_no);
void offline_print_proposal(const struct offline *offline, const struct plan_view *proposal);
void offline_write_proposal(const struct offline *offline, json_writer *json,
                            const struct plan_view *proposal);

const char *verdict_name(enum verdict verdict);
/* To begin a sentence. */
const char *verdict_word(enum verdict verdict);
enum tone verdict_tone(enum verdict verdict);

/* "Yes: ..." */
void offline_say_verdict(const struct offline *offline, enum verdict verdict, const char *format,
                         ...) PRINTF_LIKE(3, 4);
json_writer *offline_begin_json(enum verdict verdict, bool is_order_dependent);
/* After a blank line. */
void offline_say_heading(const struct offline *offline, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns a rounded amount for a table, as an atom. */
static inline const char *offline_amount(const struct offline *offline, const char *resource,
                                         wide amount)
{
    return offline->frontend->ops->amount_text(offline->frontend, resource, amount);
}
/* "3 pods", as an atom. */
const char *offline_tasks(const struct offline *offline, size_t count);
/* "a, b and 7 more", as an atom. */
const char *offline_names(const struct offline *offline, const struct name_sample *names);

/* Whether a section that has printed `rows` may print another. */
bool offline_has_room(const struct offline *offline, size_t rows);
/* Says how many of a section's `rows` were left out, if any. */
void offline_say_more(const struct offline *offline, size_t rows);
void offline_say_refusal(const struct offline *offline, size_t indent, struct refusal refusal);

/* What cannot be told, what was assumed, and the timings. */
void offline_print_notes(const struct offline *offline);
void offline_write_notes(const struct offline *offline, json_writer *json);

#endif
