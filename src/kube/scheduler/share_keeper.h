/* Keeps the history of fair shares (sched/queue/share_history.h) in the live scheduler.
 *
 * Every replica samples the queues' use, by its monotonic clock. The leader also stores the history
 * in a ConfigMap (kube/batch/share_record.h):
 *
 *   standby -> reading (until the server answers) -> writing (from time to time) -> standby
 *
 * A new leader takes the stored history in place of its own, unless that is missing or corrupt. It
 * writes nothing before it has read, so a failed read loses nothing. */
#ifndef KUBE_SCHEDULER_SHARE_KEEPER_H
#define KUBE_SCHEDULER_SHARE_KEEPER_H

#include "kube/objects/kube.h"
#include "kube/scheduler/writer.h"

/* Set the first three members, and zero the rest. */
struct share_keeper {
    struct kube *kube;
    struct writer *writer;
    const char *namespace; /* of the ConfigMap */

    bool has_read, is_sending, has_written_last;
    unsigned failures;
    double sampled_at, next_request_at;
    double waits_until; /* for the first answer to a read */
};

/* Call this when the replica begins to lead. */
void share_keeper_begin_leading(struct share_keeper *keeper);
/* Samples the queues' use, if that is due. Call it only while the cache is synced. */
void share_keeper_sample(struct share_keeper *keeper);
/* Reads or writes the record, if that is due. Call it only while leading. Returns false while
 * scheduling should wait for the record, which is for two seconds at most. */
bool share_keeper_step(struct share_keeper *keeper, bool is_stopping);

#endif
