/* What the commands that read a dump share: loading it, and the end of every answer. */
#ifndef CLI_OFFLINE_H
#define CLI_OFFLINE_H

#include "ask/place.h"
#include "cli/options.h"
#include "report/grouping.h"
#include "report/json.h"
#include "report/table.h"

enum {
    TABLE_ROWS = 30 /* in one section; `-o wide` has no limit */
};

struct offline {
    const struct options *options;
    struct kube *kube;
    struct terminal terminal;
    bool is_wide;
    const char *namespace; /* from -n or the kubeconfig's context, or NULL */
    double loaded_at, load_seconds, place_seconds;
};

/* Loads the input, then calls `answer`, which returns the exit status. */
int offline_run(const struct options *options, int (*answer)(struct offline *, stow_error *),
                stow_error *err);
/* Call when the work is done, and before printing. */
void offline_stop_clock(struct offline *offline);

const char *verdict_name(enum verdict verdict);
enum tone verdict_tone(enum verdict verdict);

/* Whether a section that has printed `rows` may print another. */
bool offline_has_room(const struct offline *offline, size_t rows);
/* Says how many of a section's `rows` were left out, if any. */
void offline_say_more(const struct offline *offline, size_t rows);
void offline_say_refusal(const struct offline *offline, size_t indent, struct refusal refusal);

/* What cannot be told, what was assumed, and the timings. */
void offline_print_notes(const struct offline *offline);
void offline_write_notes(const struct offline *offline, json_writer *json);

#endif
