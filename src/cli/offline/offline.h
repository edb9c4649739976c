/* The offline commands (place, why, top, drain, lose, size and headroom) answer a question about a
 * cluster and change nothing. This header has what they share.
 *
 *   offline_load.c    checks the flags, and loads the cluster through a frontend
 *   offline_answer.c  calls the command's answer function, once for each variant
 *   offline.c         the parts of every answer: the verdict, the doubts and the notes
 *   proposal.c        places the proposal, before a question that comes on top of it
 *   *_output.c        plans, removals and fixes, as tables and as JSON
 *   causes.c          pending tasks by cause, and top_queues.c the table of queues
 *   page.c            -o html
 *
 * A command in cli/commands computes a view (whatif/answer/view.h), and then renders it. For -o
 * json it calls its write_*() functions, and otherwise its print_*() functions. Those print through
 * base/output/terminal.h, which writes either text or HTML.
 *
 * To add an output format:
 *
 *  1. Add it to enum output and OUTPUT_NAMES in options.h, and to the help of --output in flags.c.
 *     `replay` shares that row of flags.c, so handle the format in its report() too, or give it the
 *     shorter row that `bench` has.
 *  2. For a format for people, such as Markdown, reuse the print_*() functions as page.c does. Call
 *     the new wrapper from offline_answer(), and teach terminal.c and table.c to write the format.
 *     Each use of `terminal.markup` in src/cli marks something that differs for HTML.
 *  3. For a format for programs, add a branch beside each comparison with OUTPUT_JSON in src/cli.
 *  4. Describe it in docs/commands.md, and test it in tests/cli. */
#ifndef CLI_OFFLINE_OFFLINE_H
#define CLI_OFFLINE_OFFLINE_H

#include "base/output/grouping.h"
#include "base/output/json.h"
#include "base/output/table.h"
#include "cli/options/options.h"
#include "whatif/questions/simulation.h"

enum {
    TABLE_ROWS = 30, /* the most rows in one section, unless -o is wide */
    PAGE_ROWS = 500,
};

/* How the HTML page highlights a node. If a node gets several marks, the later one in this list
 * wins. */
enum node_mark {
    NO_MARK,
    MARK_FITS,
    MARK_GETS_TASKS,
    MARK_NEW,
    MARK_REMOVED,
    MARK_FAILS,
};

/* What an answer says beyond its verdict. The variants of one question are compared by this. */
struct answer_summary {
    /* The result of a search, as an atom, or NULL. It is valid only if every variant finds the
     * same. */
    const char *plan;
    int64_t spare_capacity; /* higher if the answer finds more free capacity */
};

/* The state of one offline command. */
struct offline {
    const struct options *options;
    struct frontend *frontend;
    struct simulation *sim;
    struct atoms *atoms; /* the frontend's atoms */
    struct notes *notes;
    struct terminal terminal;
    bool is_wide;
    double loaded_at, load_seconds, place_seconds;
    struct map marks; /* a node's name -> enum node_mark */
    struct answer_summary summary;
    bool proposal_fails;
    size_t placed_first; /* how many tasks were placed before the question was asked */
    bool shows_pending;  /* the answer lists the pending tasks, so the page need not */
};

/* Loads the input, then calls `answer`, which returns the exit status. */
int offline_run(const struct options *options, int (*answer)(struct offline *, stow_error *),
                stow_error *err);
/* Records the time that the question took. Call it before printing. Returns false if the simulation
 * failed on bad input. */
bool offline_stop_clock(struct offline *offline);
void offline_mark(struct offline *offline, const char *node, enum node_mark mark);

/* Returns the verdict as JSON spells it. */
const char *verdict_name(enum verdict verdict);
/* Returns the verdict as the first word of a sentence. */
const char *verdict_word(enum verdict verdict);
enum tone verdict_tone(enum verdict verdict);

/* Prints the headline of an answer, such as "Yes: 3 pods placed." */
void offline_say_verdict(const struct offline *offline, enum verdict verdict, const char *format,
                         ...) PRINTF_LIKE(3, 4);
/* Starts the JSON answer, with the keys "verdict" and "order_dependent". */
json_writer *offline_begin_json(enum verdict verdict, bool is_order_dependent);
/* Prints a blank line and a heading. */
void offline_say_heading(const struct offline *offline, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns a rounded amount for a table, as an atom. */
static inline const char *offline_amount(const struct offline *offline, const char *resource,
                                         wide amount)
{
    return offline->frontend->ops->amount_text(offline->frontend, resource, amount);
}
/* Returns a count such as "3 pods" or "1 allocation", as an atom. */
const char *offline_tasks(const struct offline *offline, size_t count);
/* Returns names such as "a, b and 7 more", as an atom. */
const char *offline_names(const struct offline *offline, const struct name_sample *names);

/* Returns whether a section that has printed `rows` rows may print another. */
bool offline_may_print_row(const struct offline *offline, size_t rows);
/* Says how many of a section's `rows` were left out, if any. */
void offline_say_more(const struct offline *offline, size_t rows);
/* Prints the scheduler's message on why a task is not placed, and our hints. */
void offline_say_refusal(const struct offline *offline, size_t indent, struct refusal refusal);

/* These end every answer with its rejected objects, doubts, assumptions and timings. */
void offline_print_notes(const struct offline *offline);
void offline_write_notes(const struct offline *offline, json_writer *json);

#endif
