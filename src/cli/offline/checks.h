/* The checks of a report are the things that an answer judges one by one, such as workloads and
 * cases of loss. JUnit has a test case for each, and the page lists the workloads. A command adds
 * its checks as it prints, and these functions do nothing unless a report is being made. */
#ifndef CLI_OFFLINE_CHECKS_H
#define CLI_OFFLINE_CHECKS_H

#include "cli/offline/offline.h"

/* From the best to the worst. */
enum check_result {
    CHECK_PASSES,
    CHECK_IS_NOT_COUNTED,
    CHECK_IS_IN_DOUBT,
    CHECK_FAILS,
};

/* All texts are atoms. */
struct check {
    const char *group; /* one word for what is checked, such as "cases" */
    const char *name;
    enum check_result result;
    const char *summary;
    const struct manifest *manifest; /* or NULL */
    const char *details;             /* lines of text on a check that does not pass, or NULL */
};

struct checks {
    VEC(struct check) list;
    struct map by_name;     /* a group and a name -> an index in `list`, plus one */
    const char *plan_group; /* the group of checks_add_plan(), or NULL */
    bool has_details;       /* whether the format shows them */
};

static inline enum check_result check_result_of(enum verdict verdict)
{
    return verdict == VERDICT_YES  ? CHECK_PASSES
           : verdict == VERDICT_NO ? CHECK_FAILS
                                   : CHECK_IS_IN_DOUBT;
}

/* Prints the details of `subject`, as the table would. */
typedef void check_printer(const struct offline *offline, const void *subject);

/* Adds a check, whose group and name need not be atoms. If it was added before, the worse result
 * stands, and the details are joined. `print` may be NULL. */
void checks_add(const struct offline *offline, struct check check, check_printer *print,
                const void *subject);
/* Adds the refusals and the doubts. Call it last. */
void checks_add_notes(const struct offline *offline);
void checks_free(struct checks *checks);

#endif
