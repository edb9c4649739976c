/* Checks a whole record before it uses any of it. */
#include "kube/batch/share_record.h"

#include "base/util/timestamp.h"
#include "kube/objects/field_table.h"
#include "sched/queue/share_history.h"

enum {
    /* A scheduler writes its record far more often than this. */
    ABANDONED_SECONDS = 3600,
};

static const double largest_number = 1e18;

/* Returns -1 for anything but a number from 0 to `largest_number`. */
static double number_of(const struct doc *doc)
{
    double number = doc && doc->type == DOC_NUMBER ? strtod(doc->text, NULL) : -1;
    return number >= 0 && number <= largest_number ? number : -1;
}

static const char *check(const struct doc *record, struct share_record *out)
{
    const struct doc *queues = doc_get(record, "queues");
    const char *time = doc_text(record, "time");
    if (!record || record->type != DOC_MAP)
        return "it is not a JSON object";
    if (number_of(doc_get(record, "version")) != 1)
        return "its version is not 1";
    if (!time || !time_parse(time, &out->time))
        return "its time is not like 2026-01-31T12:00:00Z";
    if ((out->half_life = (int64_t)number_of(doc_get(record, "halfLifeSeconds"))) < 1)
        return "its halfLifeSeconds is not a positive number";
    if (!queues || queues->type != DOC_MAP)
        return "its queues are not a map";
    for (const struct doc *queue = queues->first; queue; queue = queue->next) {
        if (queue->type != DOC_MAP)
            return "one of its queues is not a map";
        size_t count = 0;
        for (const struct doc *use = queue->first; use; use = use->next)
            if (number_of(use) < 0 || ++count > MAX_RESOURCES)
                return "an amount is not a number from 0 to 1e18, or a queue has too many";
    }
    return NULL;
}

const char *share_record_read(struct kube *kube, const char *text, struct share_record *out)
{
    struct arena arena = {0};
    const struct doc *record = doc_parse(&arena, text, strlen(text));
    const char *fault = check(record, out);
    if (!fault) {
        const struct doc *queues = doc_get(record, "queues");
        share_history_clear(&kube->queue_tree);
        for (const struct doc *queue = queues->first; queue; queue = queue->next)
            for (const struct doc *use = queue->first; use; use = use->next)
                must_succeed(share_history_add(
                    &kube->queue_tree, atom_text(kube->atoms, queue->key),
                    (struct recent_use){atom_text(kube->atoms, use->key), number_of(use)}));
    }
    arena_free(&arena);
    return fault;
}

void share_record_adopt(struct kube *kube)
{
    struct share_record newest = {INT64_MIN};
    const char *newest_text = NULL;
    /* Any tenant can create a ConfigMap of this name in its own namespace. */
    const struct object *usual = store_get(
        &kube->store, KIND_CONFIG_MAP, atom_text(kube->atoms, "kube-system/" SHARE_RECORD_NAME));
    const char *newest_key = NULL;
    EACH_OBJECT (struct config_map, map, &kube->store, KIND_CONFIG_MAP) {
        const char *text = kube_label(map->data, SHARE_RECORD_KEY);
        struct share_record record;
        if (!text || !text_is(object_name(&map->object), SHARE_RECORD_NAME))
            continue;
        const char *fault = share_record_read(kube, text, &record);
        if (!fault && record.time < kube->cluster->now - ABANDONED_SECONDS)
            fault = "no scheduler has written it for an hour";
        if (usual && usual != &map->object)
            fault = "kube-system has a record too";
        if (fault) {
            ASSUME(kube, "the queues' past use in ConfigMap %s does not count, because %s",
                   map->object.key, fault);
        } else if (record.time > newest.time) {
            newest = record;
            newest_text = text;
            newest_key = map->object.key;
        }
    }
    if (!newest_text)
        return;
    if (!usual)
        ASSUME(kube, "the scheduler wrote the queues' past use in ConfigMap %s", newest_key);
    share_record_read(kube, newest_text, &newest);
    kube->queue_tree.history.half_life = newest.half_life;
    must_succeed(
        share_history_advance(&kube->queue_tree, (double)kube->cluster->now - (double)newest.time));
}
