/* The form in which the history of fair shares (sched/queue/share_history.h) is kept in a
 * ConfigMap:
 *
 *   {"version": 1, "time": "2026-01-31T12:00:00Z", "halfLifeSeconds": 86400,
 *    "queues": {"research": {"cpu": 1500.5, "nvidia.com/gpu": 7.25}}}
 *
 * The amounts are in the engine's units. */
#ifndef KUBE_BATCH_SHARE_RECORD_H
#define KUBE_BATCH_SHARE_RECORD_H

#include "kube/objects/kube.h"

struct share_record {
    int64_t time, half_life;
};

/* Replaces the tree's history with the record's, as it was then, and returns NULL. If the text is
 * not a record, it changes nothing and returns what is wrong. */
const char *share_record_read(struct kube *kube, const char *text, struct share_record *out);
/* Turns the history on as the input's newest record says, if a scheduler still keeps it. Call this
 * offline, once the time is known. */
void share_record_adopt(struct kube *kube);

#endif
