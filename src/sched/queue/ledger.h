/* Between the files that keep the tree up to date. Only ledger_ensure() can fail. */
#ifndef SCHED_QUEUE_LEDGER_H
#define SCHED_QUEUE_LEDGER_H

#include "sched/queue/tree.h"

/* Gives the account and its ancestors a line for the resource. */
bool ledger_ensure(struct share *share, struct account *account, int64_t resource);
/* Adds an account's sums to its ancestors and caps, or with -1 takes them away. */
void ledger_shift(struct account *account, int sign);
void ledger_follow(const struct task *task, enum task_state state, int sign);
/* Counts a bound task as leaving, or with -1 as staying again. */
void ledger_pretend(const struct task *task, int sign);
/* Works out what the job holds and demands. */
void ledger_settle(struct job *job);

/* Works out every queue's ceiling, limit and deserved amounts. */
void deserve_all(struct share *share);

static inline void order_touch(struct share *share, struct account *account)
{
    if (account->is_stale)
        return;
    account->is_stale = true;
    account->next_stale = share->first_stale;
    share->first_stale = account;
}

/* Takes an account out of its parent's order. */
void order_withdraw(struct share *share, struct account *account);
bool order_precedes(const struct heap_entry *a, const struct heap_entry *b);

#endif
