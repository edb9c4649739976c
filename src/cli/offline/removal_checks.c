/* Implements removal_checks.h. A workload gets its worst result among all the cases. */
#include "cli/offline/removal_checks.h"

#include "cli/offline/removal_output.h"

static void print_removal(const struct offline *offline, const void *removal)
{
    removal_print(offline, removal);
}

static void print_line(const struct offline *offline, const void *line)
{
    terminal_say(&offline->terminal, PLAIN, 2, "%s", (const char *)line);
}

static enum check_result result_of(const struct workload_row *row, enum verdict of_case)
{
    if (row->affects_verdict && row->state != WORKLOAD_UNKNOWN)
        return check_result_of(of_case);
    return row->state == WORKLOAD_UNKNOWN && of_case != VERDICT_YES ? CHECK_IS_IN_DOUBT
                                                                    : CHECK_IS_NOT_COUNTED;
}

static void add_workloads(const struct offline *offline, const char *name,
                          const struct removal_result *removal)
{
    const struct workload_view *view = &removal->workloads;
    enum verdict verdict = removal->view.verdict;
    EACH_OF (const struct workload_row, row, view->harmed.at, view->harmed.count) {
        const char *outcome = workload_row_outcome(offline->atoms, row);
        checks_add(offline,
                   (struct check){"availability", row->workload, result_of(row, verdict), outcome,
                                  offline_workload_manifest(offline, row->kind, row->workload)},
                   print_line, atom_format(offline->atoms, "%s: %s", name, outcome));
    }
    bool is_doubted = verdict == VERDICT_UNKNOWN;
    const char *moves =
        atom_text(offline->atoms, is_doubted ? "only moves, apart from the doubts" : "only moves");
    EACH_IN (i, &view->moved)
        checks_add(offline,
                   (struct check){"availability", view->moved.at[i],
                                  is_doubted ? CHECK_IS_IN_DOUBT : CHECK_PASSES, moves},
                   NULL, NULL);
}

void checks_add_removal(const struct offline *offline, const char *name,
                        const struct removal_result *removal)
{
    if (!offline->checks || !offline->checks->has_details)
        return;
    const char *summary =
        atom_format(offline->atoms, "%s%s", removal_summary(offline, removal),
                    removal->view.is_order_dependent ? ", depending on order" : "");
    checks_add(offline,
               (struct check){"cases", name, check_result_of(removal->view.verdict), summary},
               print_removal, removal);
    add_workloads(offline, name, removal);
}

void checks_add_removals(const struct offline *offline, const struct removal_result_list *removals)
{
    EACH_IN (i, removals)
        checks_add_removal(offline, removals->at[i].name, &removals->at[i]);
}
