/* Reads a conf.yaml. As in perf-tools, keys match in any case and unknown keys are ignored.
 * However, a pod field that the benchmark would drop is an error, and so is a case with no pods. */
#include "eval/live/perf_config.h"

#include "kube/objects/quantity.h"

#include <strings.h>
#include <wordexp.h>

#define SPEC_KEYS "hostNetwork containers tolerations nodeSelector"
#define CONTAINER_KEYS "name image command args workingDir imagePullPolicy env ports resources"
#define INNER_KEYS "name value containerPort hostPort protocol"
#define TOLERATION_KEYS "key operator value effect tolerationSeconds"

const char *const perf_scenario_names[PERF_SCENARIO_COUNT] = {"throughput", "e2e_perf",
                                                              "node_fairness"};

bool perf_config_is_in(const struct doc *object)
{
    return doc_get(object, "common") || doc_get(object, "scenarios");
}

bool perf_name_is_valid(const char *name)
{
    return *name && strlen(name) <= 63 && *name != '.' &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")];
}

static const char *check_name(struct reader *r, const struct doc *at, const char *name)
{
    if (!perf_name_is_valid(name))
        field_fail(r, at,
                   "\"%.80s\" is not a name of up to 63 lowercase letters, digits, dashes and dots",
                   name);
    return name;
}

static struct arena *arena_of(const struct reader *r)
{
    return &((struct perf_config *)r->target)->arena;
}

/* Turns a number or a boolean into a string, as Go's reader does. */
static void make_text(struct reader *r, struct doc *value)
{
    const char *text = value_scalar(r, value);
    *value = (struct doc){value->key,
                          value->next,
                          .text = text ? text : "",
                          value->key_length,
                          text ? value->length : 0,
                          value->line,
                          DOC_TEXT};
}

static const struct doc *read_texts(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *map = field_map(r, parent, key);
    struct doc *copy = map ? doc_copy(arena_of(r), map) : NULL;
    for (struct doc *entry = copy ? copy->first : NULL; entry; entry = entry->next)
        make_text(r, entry);
    return copy;
}

/* Returns the one of `keys` that matches the entry's key in any case. Fails if none does. */
static const char *canonical_key(struct reader *r, const struct doc *entry, const char *keys)
{
    for (const char *key = keys; *key; key += strcspn(key, " ") + (strchr(key, ' ') != NULL))
        if (strcspn(key, " ") == entry->key_length &&
            strncasecmp(key, entry->key, entry->key_length) == 0)
            return arena_format(arena_of(r), "%.*s", (int)entry->key_length, key);
    field_fail(r, entry, "%.80s is not supported here; these are: %s", entry->key, keys);
    return entry->key;
}

/* Rewrites a part of the pod template with the API's spelling of its keys and types of its
 * values. */
static void normalize_keys(struct reader *r, struct doc *value, const char *keys)
{
    bool is_number = text_is_one_of(value->key, "containerPort hostPort tolerationSeconds");
    if (value->type < DOC_LIST && value->type != DOC_NULL && !is_number)
        make_text(r, value);
    if (value->type < DOC_LIST || text_is(value->key, "resources"))
        return;
    for (struct doc *child = value->first; child; child = child->next) {
        child->key = child->key ? canonical_key(r, child, keys) : NULL;
        normalize_keys(r, child, child->key ? INNER_KEYS : keys);
    }
}

static const struct doc *read_part(struct reader *r, const struct doc *part, const char *keys)
{
    struct doc *copy = part ? doc_copy(arena_of(r), part) : NULL;
    if (copy)
        normalize_keys(r, copy, keys);
    return copy;
}

/* Reads a path, and replaces each $NAME in it from the environment. */
static const char *read_path(struct reader *r, const struct doc *common, const char *key)
{
    const char *path = field_text(r, common, key);
    wordexp_t words;
    if (!path || !strchr(path, '$'))
        return path;
    if (strchr(path, '"') ||
        wordexp(arena_format(arena_of(r), "\"%s\"", path), &words, WRDE_NOCMD | WRDE_UNDEF) != 0) {
        field_fail(r, field_get(r, common, key),
                   "%s has a variable that is not set, or is malformed", key);
        return path;
    }
    path = arena_format(arena_of(r), "%s", words.we_wordc ? words.we_wordv[0] : "");
    wordfree(&words);
    return path;
}

static void read_common(struct reader *r, const struct doc *common, struct perf_config *out)
{
    const char *namespace = field_text(r, common, "namespace"),
               *root = read_path(r, common, "outputrootpath");
    out->kubeconfig = read_path(r, common, "kubeconfigfile");
    out->namespace =
        namespace ? check_name(r, field_get(r, common, "namespace"), namespace) : "default";
    out->queue = field_text(r, common, "queue");
    out->output_root = root ? root : ".";
    out->node_selector = field_text(r, common, "nodeselector");
    out->max_wait_seconds =
        (double)value_integer(r, field_get(r, common, "maxwaitseconds"), 600, 1, 86400);
    out->annotations = read_texts(
        r, field_map(r, field_map(r, common, "podtemplatespec"), "objectmeta"), "annotations");
    const struct doc *spec = field_map(r, common, "podspec");
    for (const struct doc *entry = spec ? spec->first : NULL; entry; entry = entry->next)
        canonical_key(r, entry, SPEC_KEYS);
    const struct doc *containers = field_of_type(r, spec, "containers", DOC_LIST);
    if (containers && containers->length > 1)
        field_fail(r, containers, "podspec has %u containers, and a benchmark's pods have one",
                   containers->length);
    out->has_host_network = field_bool(r, spec, "hostnetwork");
    out->container = read_part(
        r, value_of_type(r, field_first(r, spec, "containers", DOC_LIST), DOC_MAP), CONTAINER_KEYS);
    out->tolerations =
        read_part(r, field_of_type(r, spec, "tolerations", DOC_LIST), TOLERATION_KEYS);
    out->pod_node_selector = read_texts(r, spec, "nodeselector");
}

static const struct doc *read_resources(struct reader *r, const struct doc *item, const char *key)
{
    const struct doc *map = read_texts(r, item, key);
    millis amount;
    for (const struct doc *entry = map ? map->first : NULL; entry; entry = entry->next)
        if (quantity_parse(entry->text, &amount) != STOW_OK)
            field_fail(r, entry, "%.80s is \"%.80s\", which is not a quantity like 100m or 500Mi",
                       entry->key, entry->text);
    return map;
}

static void read_requests(struct reader *r, const struct doc *item, struct perf_case *out)
{
    const struct doc *list = field_of_type(r, item, "requestConfigs", DOC_LIST);
    size_t pods = 0;
    out->requests =
        must(arena_array(arena_of(r), list ? list->length + 1 : 1, sizeof *out->requests));
    EACH_ITEM (config, r, item, "requestConfigs") {
        struct request_config request = {
            (size_t)value_integer(r, field_required(r, config, "numPods"), 0, 0, MAX_CASE_PODS),
            (size_t)value_integer(r, field_get(r, config, "repeat"), 0, 0, MAX_CASE_PODS),
            field_text(r, config, "priorityClass"),
            read_resources(r, config, "requestResources"),
            read_resources(r, config, "limitResources"),
        };
        pods += request.pods * request.repeat;
        if (request.pods && request.repeat)
            out->requests[out->request_count++] = request;
    }
    if (!pods || pods > MAX_CASE_PODS)
        field_fail(r, item,
                   "the case has %zu pods, as numPods times repeat of its requestConfigs; it needs "
                   "from 1 to 200,000",
                   pods);
}

static void read_scenario(struct reader *r, const struct doc *scenario, enum perf_scenario kind,
                          struct perf_config *out)
{
    struct perf_case base = {kind};
    base.schedulers = field_texts(r, scenario, "schedulerNames");
    base.cleanup_delay =
        kind == NODE_FAIRNESS ? 0 : (double)field_count(r, scenario, "cleanUpDelayMs", 0) / 1e3;
    base.last_to_show = (size_t)field_count(r, scenario, "showNumOfLastTasks", 0);
    EACH_ITEM (item, r, scenario, "cases") {
        struct perf_case entry = base;
        const char *scheduler = field_text(r, item, "schedulerName");
        entry.description = field_text(r, item, "description");
        if (kind == E2E_PERF)
            entry.schedulers = list_of_one(
                r->atoms, scheduler ? scheduler : atom_text(r->atoms, "default-scheduler"));
        EACH (i, entry.schedulers)
            check_name(r, kind == E2E_PERF ? item : field_get(r, scenario, "schedulerNames"),
                       entry.schedulers[i]);
        if (kind == NODE_FAIRNESS) {
            entry.pods_per_node =
                value_integer(r, field_required(r, item, "numPodsPerNode"), 1, 1, 1000);
            entry.percentage =
                value_integer(r, field_required(r, item, "allocatePercentage"), 1, 1, 100);
            entry.resource = field_required_text(r, item, "resourceName");
            entry.description = arena_format(
                &out->arena, "{NumPodsPerNode:%d AllocatePercentage:%d ResourceName:%s}",
                (int)entry.pods_per_node, (int)entry.percentage, entry.resource);
        } else {
            read_requests(r, item, &entry);
        }
        must_push(&out->cases, entry);
        base.index++;
    }
    if (!base.index)
        field_fail(r, scenario, "%s has no cases", perf_scenario_names[kind]);
}

void perf_config_read(struct reader *r, const struct doc *object, struct perf_config *out)
{
    r->target = out;
    r->folds_case = true;
    read_common(r, field_map(r, object, "common"), out);
    const struct doc *scenarios = value_of_type(r, field_required(r, object, "scenarios"), DOC_MAP);
    field_allow_only(r, scenarios, "throughput e2e_perf node_fairness");
    for (enum perf_scenario kind = 0; kind < PERF_SCENARIO_COUNT; kind++)
        if (field_map(r, scenarios, perf_scenario_names[kind]))
            read_scenario(r, field_map(r, scenarios, perf_scenario_names[kind]), kind, out);
}

void perf_config_free(struct perf_config *config)
{
    vec_free(&config->cases);
    arena_free(&config->arena);
}
