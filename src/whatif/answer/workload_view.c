/* Implements workload_view.h: the words for each state, and the comparison of two views. */
#include "whatif/answer/workload_view.h"

#include <inttypes.h>

static const struct {
    const char *name, *of_one, *of_several;
} states[WORKLOAD_STATE_COUNT] = {
    [WORKLOAD_MOVES] = {"moves", "only moves", "only move"},
    [WORKLOAD_WAS_DOWN] = {"was_down", "is down already", "are down already"},
    [WORKLOAD_UNKNOWN] = {"unknown", "cannot be judged", "cannot be judged"},
    [WORKLOAD_DEGRADED] = {"degraded", "is degraded", "are degraded"},
    [WORKLOAD_BLOCKS] = {"blocks", "blocks the drain", "block the drain"},
    [WORKLOAD_OVER_BUDGET] = {"over_budget", "breaks its budget", "break their budgets"},
    [WORKLOAD_DOWN] = {"down", "goes down", "go down"},
};

const char *workload_state_name(enum workload_state state)
{
    return states[state].name;
}

const char *workload_state_words(enum workload_state state, size_t count)
{
    return count == 1 ? states[state].of_one : states[state].of_several;
}

const char *workload_row_outcome(struct atoms *atoms, const struct workload_row *row)
{
    const char *words = workload_state_words(row->state, 1);
    if (row->state == WORKLOAD_OVER_BUDGET)
        return atom_format(atoms, "%s of %" PRId64 " ready", words, row->budget_desired);
    return atom_format(atoms, "%s%s", words,
                       row->state == WORKLOAD_DOWN && row->ready_after ? " for a while" : "");
}

static void add_part(struct text *text, size_t count, const char *words)
{
    if (count && text->count)
        text_add(text, ", %zu %s", count, words);
    else if (count)
        text_add(text, "%zu workload%s %s", count, plural(count), words);
}

const char *workload_view_summary(struct atoms *atoms, const struct workload_view *view)
{
    bool fails = false;
    EACH_IN (i, &view->harmed)
        fails |= view->harmed.at[i].affects_verdict;
    size_t counts[WORKLOAD_STATE_COUNT] = {[WORKLOAD_MOVES] = fails ? 0 : view->moved.count};
    size_t excused[WORKLOAD_STATE_COUNT] = {0};
    EACH_OF (const struct workload_row, row, view->harmed.at, view->harmed.count) {
        if (fails ? row->affects_verdict : row->state <= WORKLOAD_DEGRADED)
            counts[row->state]++;
        else
            excused[row->state] += !fails;
    }
    struct text text = {0};
    for (size_t state = WORKLOAD_STATE_COUNT; state--;)
        add_part(&text, counts[state],
                 workload_state_words((enum workload_state)state, counts[state]));
    for (size_t state = WORKLOAD_STATE_COUNT; state--;)
        if (excused[state])
            add_part(&text, excused[state],
                     atom_format(atoms, "%s (not counted)",
                                 workload_state_words((enum workload_state)state, excused[state])));
    return text_finish(&text, atoms);
}

/* Returns how badly off a workload is. One that stays down is worse off than one that returns. */
static int64_t harm_of(const struct workload_row *row)
{
    return 2 * (int64_t)row->state + (row->state == WORKLOAD_DOWN && !row->ready_after);
}

void workload_view_mark_worse(struct workload_view *view,
                              const struct workload_view *without_proposal)
{
    struct map harms = {0};
    view->is_compared = true;
    EACH_IN (i, &without_proposal->harmed) {
        const struct workload_row *row = &without_proposal->harmed.at[i];
        struct map_slot *slot = must_slot(&harms, row->workload);
        slot->number = harm_of(row) > slot->number ? harm_of(row) : slot->number;
    }
    EACH_OF (struct workload_row, row, view->harmed.at, view->harmed.count)
        row->is_worse = row->state >= WORKLOAD_DEGRADED &&
                        harm_of(row) > must_slot(&harms, row->workload)->number;
    map_free(&harms);
}

void workload_view_transfer(struct transfer *t, struct workload_view *view)
{
    transfer_vec(t, &view->harmed);
    EACH_OF (struct workload_row, row, view->harmed.at, view->harmed.count) {
        transfer_text(t, &row->workload);
        transfer_text(t, &row->kind);
        transfer_text(t, &row->budget);
    }
    transfer_vec(t, &view->moved);
    EACH_IN (i, &view->moved)
        transfer_text(t, &view->moved.at[i]);
}

void workload_view_free(struct workload_view *view)
{
    vec_free(&view->harmed);
    vec_free(&view->moved);
}
