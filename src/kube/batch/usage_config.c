/* Reads the arguments of Volcano's usage plugin, and the settings of its source of metrics. */
#include "kube/batch/config.h"

#include <stdio.h>

static int64_t private_resource(struct reader *r, const struct doc *at, const char *what,
                                const char *of)
{
    return config_resource(r, at, atom_private(r->atoms, atom_format(r->atoms, "%s %s", what, of)));
}

/* Reads the estimate for a BestEffort pod. A bare number is a multiple of `unit`. */
static millis best_effort(struct reader *r, const struct doc *value, millis unit, int64_t fallback)
{
    if (value && value->type == DOC_TEXT)
        return value_quantity(r, value);
    return unit * value_integer(r, value, fallback, 0, INT32_MAX);
}

static struct estimator read_estimator(struct reader *r, const struct doc *doc)
{
    return (struct estimator){
        value_real(r, doc_get(doc, "request_ratio"), 0.7, 0, 1),
        value_real(r, doc_get(doc, "burst_ratio"), 0, 0, 1),
        value_real(r, doc_get(doc, "risk_factor"), 1.2, 1, 1e3),
        {best_effort(r, doc_get(doc, "be_cpu"), 1, 250),
         best_effort(r, doc_get(doc, "be_mem"), (millis)1000 << 20, 200)},
    };
}

void usage_config_read(struct reader *r, const struct doc *plugin, struct profile_table *table,
                       struct batch_config *out)
{
    static const char *const names[LOAD_KINDS][3] = {{"cpu", "cpu.weight", "CPUUsageAvg."},
                                                     {"mem", "memory.weight", "MEMUsageAvg."}};
    const struct doc *arguments = field_map(r, plugin, "arguments");
    const struct doc *estimator = field_map(r, arguments, "estimator");
    struct load_settings settings = {
        .busy_fraction = value_real(r, doc_get(estimator, "risk_threshold"), 0.6, 0, 1)};
    for (size_t kind = 0; kind < LOAD_KINDS; kind++) {
        const char *name = names[kind][0];
        const struct doc *threshold = doc_get(field_map(r, arguments, "thresholds"), name);
        EACH_ENTRY (entry, r, arguments, "thresholds")
            threshold = !threshold && text_begins(entry->key, names[kind][2]) ? entry : threshold;
        settings.metrics[kind] = (struct load_metric){
            private_resource(r, plugin, "measured", name),
            private_resource(r, plugin, "usual", name),
            private_resource(r, plugin, "risky", name),
            (int64_t)value_real(r, doc_get(arguments, names[kind][1]), 1, 0, 1e6),
            (int64_t)(value_real(r, threshold, 80, 0, 100) * (double)LOAD_PERCENT + 0.5),
        };
    }
    out->load = ATOM_OF(r->atoms, struct load_settings, &settings);
    out->estimator = read_estimator(r, estimator);
    int64_t weight = (int64_t)value_real(r, doc_get(arguments, "usage.weight"), 5, 0, 1e6);
    if (weight && switch_is_on(r, plugin, "enableNodeOrder"))
        table->rows[table->count++] = (struct profile_row){"usage", &load_score_plugin,
                                                           .weight = weight, .settings = out->load};
    if (!switch_is_on(r, plugin, "enablePredicate"))
        return;
    out->filters_by_load = true;
    /* The filter goes before the resource filter, so that preemption skips a node that fails
     * both. */
    struct profile_row *fit = profile_row_of(table, &resource_fit_plugin);
    memmove(fit + 1, fit, (size_t)(table->rows + table->count++ - fit) * sizeof *fit);
    *fit = (struct profile_row){"usage", &load_plugin, .settings = out->load};
}

/* Finds a setting. Volcano's keys are flat, as in "tls.insecureSkipVerify", but people also nest
 * them. */
static const struct doc *setting(const struct doc *metrics, const char *outer, const char *inner)
{
    char key[64];
    (void)snprintf(key, sizeof key, "%s.%s", outer, inner);
    return doc_get(metrics, key) ? doc_get(metrics, key) : doc_get(doc_get(metrics, outer), inner);
}

static const char *setting_text(struct reader *r, const struct doc *metrics, const char *outer,
                                const char *inner)
{
    const struct doc *value = setting(metrics, outer, inner);
    return value && value->type != DOC_NULL && value->type < DOC_LIST && value->length
               ? atom_text(r->atoms, value->text)
               : NULL;
}

const struct metrics_settings *metrics_config_read(struct reader *r, const struct doc *metrics,
                                                   struct kube_profile *profile)
{
    const char *label = setting_text(r, metrics, "prometheus", "nodeLabel");
    int type = field_choice(r, metrics, "type",
                            "prometheus prometheus_adaptor metrics_api elasticsearch", -1);
    /* `type` is an index into the choices above, so it is one less than its enum load_source. The
     * last choice, Elasticsearch, has no load_source. */
    struct metrics_settings settings = {
        field_text(r, metrics, "address"),
        setting_text(r, metrics, "prometheus", "bearerToken"),
        setting_text(r, metrics, "prometheus", "bearerTokenFile"),
        setting_text(r, metrics, "prometheus", "username"),
        setting_text(r, metrics, "prometheus", "password"),
        setting_text(r, metrics, "tls", "caFile"),
        label ? label : atom_text(r->atoms, "instance"),
        type < FROM_METRICS_API ? type + 1 : NO_LOAD_SOURCE,
        value_seconds(r, doc_get(metrics, "interval"), 30),
        text_is(setting_text(r, metrics, "tls", "insecureSkipVerify"), "true"),
    };
    settings.interval = settings.interval ? settings.interval : 30;
    if (type == FROM_METRICS_API && !profile->unmodelled)
        profile->unmodelled = atom_text(
            r->atoms,
            "the configuration takes its metrics from Elasticsearch, which stowplan cannot query");
    if (settings.source == FROM_PROMETHEUS && !text_begins(settings.address, "http://") &&
        !text_begins(settings.address, "https://"))
        field_fail(r, metrics, "metrics needs an address like http://prometheus:9090");
    /* The label is pasted into a PromQL query. */
    if (label &&
        label[strspn(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")])
        field_fail(r, metrics, "prometheus.nodeLabel \"%.80s\" is not the name of a label", label);
    return ATOM_OF(r->atoms, struct metrics_settings, &settings);
}
