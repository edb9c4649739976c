/* A report is an answer as -o html, -o markdown and -o junit see it. The command prints as it does
 * for a table, the report keeps that with its checks and its changes, and one format writes it. */
#ifndef CLI_OFFLINE_REPORT_H
#define CLI_OFFLINE_REPORT_H

#include "base/output/document.h"
#include "cli/offline/changes.h"
#include "cli/offline/checks.h"

struct report {
    enum verdict verdict;
    char *headline;
    struct document answer;  /* what the command printed after its headline */
    struct document changes; /* the requests by pool and by quota */
    struct checks checks;
    const struct node_usages *before;
    struct node_usages after;
    struct plan_view pending; /* for the page: what a run leaves pending */
};

/* Returns whether the format is written from a report. */
static inline bool output_is_report(enum output output)
{
    return output == OUTPUT_HTML || output == OUTPUT_MARKDOWN || output == OUTPUT_JUNIT;
}

/* Calls `answer`, whose first paragraph must be the verdict, and writes the report. Returns the
 * exit status. */
int report_answer(struct offline *offline, const struct node_usages *before,
                  int (*answer)(struct offline *, stow_error *), stow_error *err);

#endif
