/* The offline commands (place, why, top, drain, lose, size and headroom) answer a question about a
 * cluster and change nothing. This header has what they share.
 *
 *   offline_load.c    checks the flags, and loads the cluster through a frontend
 *   offline_answer.c  calls the command's answer function, once for each variant
 *   offline.c         the parts of every answer: the verdict, the doubts and the notes
 *   proposal.c        places the proposal, before a question that comes on top of it
 *   *_output.c        plans, removals and fixes, as tables and as JSON
 *   causes.c          pending tasks by cause, and top_queues.c the table of queues
 *   report.c          gathers an answer for page.c (-o html), junit.c and -o markdown
 *   checks.c          the workloads and cases that a report judges one by one
 *   changes.c         the requests by pool and by quota, before and after
 *   unknown_kinds.c   the rows to start from, for proposed kinds that are not known
 *
 * A command in cli/commands computes a view (whatif/answer/view.h), and then renders it. For -o
 * json it calls its write_*() functions, and otherwise its print_*() functions. Those print through
 * base/output/terminal.h, either to the screen or into a report.
 *
 * To add an output format:
 *
 *  1. Add it to enum output and OUTPUT_NAMES in options.h, and to the help of --output in flags.c.
 *  2. Write it from struct report (report.h), as junit.c does, and call that from report.c.
 *  3. Describe it in docs/reports.md, and test it in tests/cli. */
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
    COMMENT_ROWS = 100,   /* for -o markdown */
    REPORT_COLUMNS = 160, /* the width that lists of names are cut to in a report */
};

#define MANIFEST_LABEL "Manifest: "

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
    struct checks *checks; /* NULL unless a report is being made */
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
/* Returns the manifest that proposes an object or a task, or else the task's workload. Returns NULL
 * if they are not proposed. Either name may be NULL. */
const struct manifest *offline_manifest(const struct offline *offline, const char *name,
                                        const char *workload);
/* Does the same for a workload whose kind is known. */
const struct manifest *offline_workload_manifest(const struct offline *offline, const char *kind,
                                                 const char *workload);
/* Prints the file and line of a manifest, unless it is NULL. */
void offline_say_manifest(const struct offline *offline, size_t indent,
                          const struct manifest *manifest);
/* Writes the key "manifest" into an open map, unless the manifest is NULL. */
void offline_write_manifest(json_writer *json, const struct manifest *manifest);
/* Prints a line under a table, on the manifest of a row that fails. `fault` follows the object's
 * name. `shown` is the set of the manifests so far, each of which is printed once. */
void offline_say_failing_manifest(const struct offline *offline, const struct manifest *manifest,
                                  const char *fault, struct map *shown);
/* Prints the reason for a doubt or a refusal, and how to accept it. */
void offline_say_finding(const struct offline *offline, size_t indent,
                         const struct finding *finding);

/* These end every answer with its rejected objects, doubts, assumptions and timings. */
void offline_print_notes(const struct offline *offline);
void offline_write_notes(const struct offline *offline, json_writer *json);
/* Answers a question about a name that was not found, as `err` says, and returns the exit status.
 * That is bad input, unless a proposed kind is not known and so might make what was named. `list`
 * is the key of the command's main list in JSON. */
int offline_answer_not_found(const struct offline *offline, const char *list,
                             const stow_error *err);

#endif
