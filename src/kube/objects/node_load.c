/* Reads NodeMetrics, MetricValues and Prometheus responses, and keeps each node's newest
 * samples. */
#include "kube/objects/node_load.h"

#include <math.h>

static void store_sample(struct kube *kube, const char *node, size_t kind,
                         struct load_sample sample)
{
    if (!node || sample.taken <= 0)
        return;
    struct map_slot *slot = must_slot(&kube->loads->by_node, atom_text(kube->atoms, node));
    struct node_load *load = slot->pointer =
        slot->pointer ? slot->pointer : must_new(struct node_load);
    if (sample.taken >= load->of[kind].taken)
        load->of[kind] = sample;
}

/* Returns LOAD_CPU or LOAD_MEMORY if `text` mentions exactly one of them, and otherwise
 * NO_LOAD_KIND. `text` may be NULL. */
static size_t kind_named_in(const char *text)
{
    bool cpu = text && strstr(text, "cpu"), memory = text && strstr(text, "mem");
    return cpu == memory ? NO_LOAD_KIND : cpu ? LOAD_CPU : LOAD_MEMORY;
}

static void read_node_metrics(struct reader *r, const struct doc *doc)
{
    static const char *const names[LOAD_KINDS] = {"cpu", "memory"};
    const char *node = field_required_text(r, field_map(r, doc, "metadata"), "name");
    for (size_t kind = 0; kind < LOAD_KINDS; kind++) {
        const struct doc *value = doc_get(field_map(r, doc, "usage"), names[kind]);
        struct load_sample sample = {(double)value_quantity(r, value),
                                     field_time(r, doc, "timestamp", 0), true};
        if (value_scalar(r, value) && !r->failed)
            store_sample(kube_of(r), node, kind, sample);
    }
}

static void read_metric_value(struct reader *r, const struct doc *doc)
{
    const struct doc *about = field_map(r, doc, "describedObject"), *value = doc_get(doc, "value");
    const char *name = field_view(r, field_map(r, doc, "metric"), "name");
    size_t kind = kind_named_in(name ? name : field_view(r, doc, "metricName"));
    struct load_sample sample = {(double)value_quantity(r, value) / 10,
                                 field_time(r, doc, "timestamp", 0)};
    if (kind != NO_LOAD_KIND && value_scalar(r, value) && !r->failed &&
        text_is(field_view(r, about, "kind"), "Node"))
        store_sample(kube_of(r), field_view(r, about, "name"), kind, sample);
}

static size_t kind_of_series(struct reader *r, const struct doc *series, const struct doc *labels)
{
    size_t kind = kind_named_in(field_view(r, labels, "resource"));
    if (kind == NO_LOAD_KIND)
        kind = kind_named_in(field_view(r, labels, "__name__"));
    if (kind == NO_LOAD_KIND && r->file)
        kind = kind_named_in(strrchr(r->file, '/') ? strrchr(r->file, '/') : r->file);
    if (kind == NO_LOAD_KIND)
        field_fail(r, series,
                   "this Prometheus response does not say whether it measures CPU or memory; put "
                   "\"cpu\" or \"memory\" in the file's name, or in a label \"resource\"");
    return kind;
}

static void read_series(struct reader *r, const struct doc *series, size_t kind)
{
    const struct doc *labels = field_map(r, series, "metric");
    const struct doc *time = field_first(r, series, "value", DOC_LIST);
    const char *node = field_view(r, labels, kube_of(r)->loads->node_label);
    const char *text = time ? value_scalar(r, time->next) : NULL;
    char *end;
    double percent = text ? strtod(text, &end) : NAN;
    struct load_sample sample = {percent, (int64_t)value_real(r, time, 0, 0, 1e11)};
    if (kind == NO_LOAD_KIND)
        kind = kind_of_series(r, series, labels);
    if (r->failed || !node || !text || *end || !isfinite(percent))
        return;
    /* A node's name has no colon, so a colon begins the exporter's port. */
    store_sample(kube_of(r), atom_format(r->atoms, "%.*s", (int)strcspn(node, ":"), node), kind,
                 sample);
}

bool node_load_read(struct reader *r, const struct doc *doc, const char *type, size_t kind)
{
    const struct doc *data = type ? NULL : doc_get(doc, "data");
    const char *status = type ? NULL : doc_text(doc, "status");
    if (text_is(type, "NodeMetrics")) {
        read_node_metrics(r, doc);
    } else if (text_is(type, "MetricValue")) {
        read_metric_value(r, doc);
    } else if (text_is(status, "error") && doc_get(doc, "errorType")) {
        if (r->file)
            ASSUME(kube_of(r), "%s holds a failed query, so the load that it measures is not known",
                   r->file);
    } else if (text_is(status, "success") && doc_get(data, "resultType")) {
        if (!text_is(field_view(r, data, "resultType"), "vector"))
            field_fail(r, data, "this Prometheus response is not from an instant query");
        EACH_ITEM (series, r, data, "result")
            read_series(r, series, kind);
    } else {
        return false;
    }
    return true;
}

const struct node_load *node_load_find(const struct kube *kube, const char *node)
{
    return map_get(&kube->loads->by_node, node);
}

static int64_t newest_of(const struct node_load *load)
{
    int64_t cpu = load->of[LOAD_CPU].taken, memory = load->of[LOAD_MEMORY].taken;
    return cpu > memory ? cpu : memory;
}

int64_t node_load_newest_time(const struct kube *kube)
{
    int64_t newest = 0;
    const struct node_load *load;
    for (size_t cursor = 0; (load = map_next_pointer(&kube->loads->by_node, &cursor));)
        newest = newest_of(load) > newest ? newest_of(load) : newest;
    return newest;
}

void node_load_forget_before(struct kube *kube, int64_t time)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&kube->loads->by_node, &cursor));) {
        if (newest_of(slot->pointer) >= time)
            continue;
        free(slot->pointer);
        map_remove(&kube->loads->by_node, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
}

void node_load_free_all(struct kube *kube)
{
    node_load_forget_before(kube, INT64_MAX);
    map_free(&kube->loads->by_node);
}
