/* `drain`, `lose` and `headroom` ask about the cluster as it is once everything pending, and the
 * proposal of -f, has been placed. These functions do that first step, and report on it. */
#ifndef CLI_OFFLINE_PROPOSAL_H
#define CLI_OFFLINE_PROPOSAL_H

#include "cli/offline/offline.h"

/* Places everything that is pending or proposed. `proposal` gets the verdict on -f, or a yes if
 * there is no proposal. */
stow_status proposal_run(struct offline *offline, struct plan_view *proposal, stow_error *err);
/* Does the same in the order of the given rerun. */
stow_status proposal_run_in_order(struct offline *offline, size_t rerun, struct plan_view *proposal,
                                  stow_error *err);
/* Returns the verdict on the proposal and the question together. `is_no` is the question's answer.
 */
enum verdict proposal_combine_verdict(const struct offline *offline,
                                      const struct plan_view *proposal, bool is_no);
/* Prints how many tasks were placed first, and what the proposal could not place. */
void proposal_print(const struct offline *offline, const struct plan_view *proposal);
/* Writes the key "proposal", which is null if there is none. */
void proposal_write(const struct offline *offline, json_writer *json,
                    const struct plan_view *proposal);

#endif
