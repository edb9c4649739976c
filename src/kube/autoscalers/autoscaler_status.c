/* Reads the YAML of clusterstate/api/types.go, which cluster-autoscaler has written since 1.30. */
#include "kube/autoscalers/autoscaler_status.h"

#include "base/parse/field.h"
#include "base/util/timestamp.h"
#include "kube/objects/field_table.h"

enum {
    /* It writes the status every ten seconds while it runs. */
    STALE_SECONDS = 900
};

static struct objection doubt(const char *text)
{
    return (struct objection){text, true, ASSUME_SCALE_UP};
}

static struct group_status read_group(struct reader *r, const struct doc *doc)
{
    const struct doc *health = field_map(r, doc, "health"), *growth = field_map(r, doc, "scaleUp"),
                     *counts = field_map(r, health, "nodeCounts");
    struct group_status group = {field_required_text(r, doc, "name"),
                                 field_count(r, health, "minSize", 0),
                                 field_count(r, health, "maxSize", 0),
                                 field_count(r, field_map(r, counts, "registered"), "total", 0) +
                                     field_count(r, counts, "longUnregistered", 0)};
    const char *code = field_view(r, field_map(r, growth, "backoffInfo"), "errorCode");
    if (text_is(field_view(r, growth, "status"), "Backoff"))
        group.objection = doubt(atom_format(r->atoms, "is backing off after a failure (%.80s)",
                                            code ? code : "no reason is given"));
    else if (text_is(field_view(r, health, "status"), "Unhealthy"))
        group.objection = doubt(atom_text(r->atoms, "does not grow while it is unhealthy"));
    return group;
}

/* The time is in Go's own format: "2026-01-31 12:00:00.123 +0000 UTC". */
static bool is_stale(struct kube *kube, const char *time)
{
    int64_t seconds;
    return time && strlen(time) > 19 && text_ends(time, "UTC") &&
           time_parse(atom_format(kube->atoms, "%.10sT%.8sZ", time, time + 11), &seconds) &&
           kube->cluster->now > seconds + STALE_SECONDS;
}

static struct objection read_objection(struct kube *kube, struct reader *r, const struct doc *doc)
{
    const struct doc *health = field_map(r, field_map(r, doc, "clusterWide"), "health");
    const char *state = field_view(r, doc, "autoscalerStatus");
    if (is_stale(kube, field_view(r, doc, "time")))
        return doubt(atom_format(r->atoms, "has an autoscaler that last reported at %.19s",
                                 field_view(r, doc, "time")));
    if (!text_is(state, "Running"))
        return doubt(atom_format(r->atoms, "has an autoscaler that is %.40s", state));
    if (text_is(field_view(r, health, "status"), "Unhealthy"))
        return doubt(atom_text(r->atoms, "does not grow while the cluster is unhealthy"));
    return (struct objection){0};
}

struct autoscaler_status autoscaler_status_read(struct kube *kube)
{
    struct autoscaler_status status = {0};
    const char *text = NULL;
    EACH_OBJECT (struct config_map, map, &kube->store, KIND_CONFIG_MAP)
        if (!text && !map->object.proposed)
            text = kube_label(map->data, AUTOSCALER_STATUS_KEY);
    if (!text)
        return status;
    struct arena arena = {0};
    struct reader r = {kube, kube->atoms, AUTOSCALER_STATUS_MAP, &(stow_error){0}};
    const struct doc *doc = doc_parse(&arena, text, strlen(text));
    if (doc && doc->type == DOC_MAP && field_view(&r, doc, "autoscalerStatus")) {
        status.objection = read_objection(kube, &r, doc);
        EACH_ITEM (item, &r, doc, "nodeGroups")
            must_push(&status.groups, read_group(&r, item));
    } else {
        r.failed = true;
    }
    /* It lists no groups while it is starting. */
    status.is_unreadable = r.failed || (status.objection.text && !status.groups.count);
    status.groups.count = r.failed ? 0 : status.groups.count;
    arena_free(&arena);
    return status;
}
