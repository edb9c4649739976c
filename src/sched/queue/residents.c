/* Implements residents.h. */
#include "sched/queue/residents.h"

#include "base/core/error.h"
#include "sched/queue/emulation.h"

enum {
    NEVER_EVICTED = 1 << 8
};

/* The kinds point to atoms, which a collection may free. That also starts a new generation. */
static void forget_all(struct residents *index)
{
    EACH_IN (node, &index->nodes)
        index->nodes.at[node].is_current = false;
    index->kinds.count = 0;
    map_free(&index->kind_of_hash);
}

struct residents *residents_open(struct queue_tree *tree)
{
    struct cluster *cluster = tree->cluster;
    if (!tree->residents) {
        if (!(tree->residents = calloc(1, sizeof *tree->residents)))
            return NULL;
        tree->residents->search = 1; /* a new kind has 0 */
    }
    struct residents *index = tree->residents;
    if (!vec_reserve(&index->nodes, cluster_slot_count(cluster)))
        return NULL;
    while (index->nodes.count < cluster_slot_count(cluster))
        vec_put(&index->nodes, (struct node_residents){0});
    if (index->generation != cluster->cache.generation ||
        !journal_reaches(&cluster->journal, index->position))
        forget_all(index);
    else
        for (uint64_t at = index->position; index->nodes.at && at < cluster->journal.head; at++)
            index->nodes.at[journal_node(&cluster->journal, at)].is_current = false;
    index->generation = cluster->cache.generation;
    index->position = journal_bookmark(&cluster->journal);
    return index;
}

static uint64_t hash_of(const struct resident_key *key)
{
    const uint64_t words[] = {MAP_KEY(key->queue),         MAP_KEY(key->requests),
                              MAP_KEY(key->charges),       (uint64_t)key->priority,
                              (uint64_t)key->job_priority, (uint64_t)key->traits};
    uint64_t hash = 0;
    EACH_OF (const uint64_t, word, words, COUNT_OF(words))
        hash = (hash ^ (hash >> 32) ^ *word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static stow_status find_kind(struct residents *index, struct resident_key key, uint32_t *out)
{
    for (uint64_t hash = hash_of(&key) | 1;; hash += 2) {
        struct map_slot *slot = map_slot(&index->kind_of_hash, hash);
        if (!slot || (!slot->number && !vec_push(&index->kinds, (struct resident_kind){key})))
            return STOW_ENOMEM;
        if (!slot->number)
            slot->number = (int64_t)index->kinds.count;
        *out = (uint32_t)slot->number - 1;
        if (memcmp(&index->kinds.at[*out].key, &key, sizeof key) == 0)
            return STOW_OK;
    }
}

static bool is_never_evicted(const struct job *job)
{
    const struct emulation *emulation = job->tree->policy.emulation;
    return emulation && emulation->eviction_rules && !emulation->eviction_rules->is_evictable(job);
}

stow_status residents_update(struct queue_tree *tree, node_id node)
{
    const struct cluster *cluster = tree->cluster;
    struct node_residents *listed = &tree->residents->nodes.at[node];
    listed->count = 0;
    if (!vec_reserve(listed, cluster->nodes[node].task_count))
        return STOW_ENOMEM;
    EACH_TASK_ON (id, cluster, node) {
        const struct task *task = task_at(cluster, id);
        const struct spec *spec = task->group->spec;
        const struct job *job = queue_tree_job_of(tree, id);
        struct resident_key key = {
            job->entity.parent, spec->requests,
            spec->charges,      spec->priority,
            job->def.priority,  task->traits | (is_never_evicted(job) ? NEVER_EVICTED : 0)};
        uint32_t kind;
        TRY(find_kind(tree->residents, key, &kind));
        vec_put(listed,
                (struct resident){job, task->started, id, kind & 0x1fffffff, task->terminating,
                                  task->has_grants, job_def_is_gang(&job->def)});
    }
    listed->is_current = true;
    return STOW_OK;
}

void residents_forget_job(const struct job *job)
{
    struct residents *index = job->tree->residents;
    if (!index)
        return;
    EACH_MEMBER (id, job) {
        node_id node = task_at(job->tree->cluster, id)->node;
        if (node < index->nodes.count)
            index->nodes.at[node].is_current = false;
    }
}

void residents_free(struct queue_tree *tree)
{
    struct residents *index = tree->residents;
    if (!index)
        return;
    EACH_IN (node, &index->nodes)
        vec_free(&index->nodes.at[node]);
    vec_free(&index->nodes);
    vec_free(&index->kinds);
    map_free(&index->kind_of_hash);
    vec_free(&index->offers);
    vec_free(&index->starts);
    free(index);
    tree->residents = NULL;
}
