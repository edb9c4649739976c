/* Reads Karpenter's NodePools, NodeClaims and EC2NodeClasses, and Cluster API's groups of
 * machines. */
#include "kube/objects/autoscaler_objects.h"
#include "kube/objects/read.h"

#include <ctype.h>

enum {
    MAX_REQUIREMENTS = 100 /* as in Karpenter's schema */
};

/* Returns the reason of a condition whose status is not True, or NULL. Karpenter starts a condition
 * as Unknown, and with `must_be_false` that does not count. */
static const char *why_not(struct reader *r, const struct doc *doc, const char *type,
                           bool must_be_false)
{
    const struct doc *condition =
        field_find_item(r, field_map(r, doc, "status"), "conditions", "type", type);
    const char *status = field_view(r, condition, "status"),
               *reason = field_text(r, condition, "reason");
    if (!condition || (must_be_false ? !text_is(status, "False") : text_is(status, "True")))
        return NULL;
    return reason ? reason : atom_text(r->atoms, "no reason is given");
}

static bool is_at_least(const void *value, const void *operand)
{
    long long a, b;
    return text_to_integer(value, &a) && text_to_integer(operand, &b) && a >= b;
}

static bool is_at_most(const void *value, const void *operand)
{
    return is_at_least(operand, value);
}

/* Karpenter reads the beta names of labels as the stable ones. */
static const char *stable_key(struct reader *r, const char *key)
{
    static const char *const names[][2] = {
        {"failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"},
        {"topology.ebs.csi.aws.com/zone", "topology.kubernetes.io/zone"},
        {"failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"},
        {"beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"},
        {"beta.kubernetes.io/arch", "kubernetes.io/arch"},
        {"beta.kubernetes.io/os", "kubernetes.io/os"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_is(key, names[i][0]))
            return atom_text(r->atoms, names[i][1]);
    return key;
}

static const struct requirement *read_requirement(struct reader *r, const struct doc *item,
                                                  const char *key)
{
    const char *op = field_view(r, item, "operator");
    LIST(char) values = field_texts(r, item, "values");
    if (text_is(op, "NotIn") && !values)
        return require_test(r->atoms, key, TEST_ANY, NULL, NULL);
    if (!text_is_one_of(op, "Gte Lte"))
        return read_node_expression(r, item, key);
    if (list_count(values) != 1)
        field_fail(r, item, "the operators Gte and Lte take exactly one value");
    return require_test(r->atoms, key, TEST_ANY, text_is(op, "Gte") ? is_at_least : is_at_most,
                        values ? values[0] : atom_text(r->atoms, ""));
}

static void read_requirements(struct reader *r, const struct doc *spec, struct node_pool *pool)
{
    struct atoms *atoms = r->atoms;
    size_t begin = list_begin(atoms), count = 0;
    EACH_ITEM (item, r, spec, "requirements") {
        if (++count > MAX_REQUIREMENTS) {
            field_fail(r, item, "a NodePool may have at most %d requirements", MAX_REQUIREMENTS);
            break;
        }
        const char *key = stable_key(r, field_required_text(r, item, "key"));
        int64_t least = field_count(r, item, "minValues", 0);
        list_add(atoms, read_requirement(r, item, key));
        if (least > 1)
            pool->min_values =
                list_join(atoms, pool->min_values,
                          list_of_one(atoms, ATOM(atoms, struct min_values, key, least)));
    }
    pool->requirements = list_end(atoms, begin);
}

void read_node_pool(struct reader *r, const struct doc *doc, void *into)
{
    struct node_pool *pool = into;
    const struct doc *spec = field_map(r, doc, "spec"), *template = field_map(r, spec, "template"),
                     *node = field_map(r, template, "spec"),
                     *class = field_map(r, node, "nodeClassRef");
    pool->labels = read_labels(r, field_map(r, template, "metadata"));
    read_requirements(r, node, pool);
    pool->taints = read_taints(r, node, "taints");
    pool->limits = field_quantities(r, spec, "limits");
    pool->class_kind = field_text(r, class, "kind");
    pool->class_name = field_text(r, class, "name");
    pool->weight = field_count(r, spec, "weight", 0);
    pool->is_static = field_count(r, spec, "replicas", -1) >= 0;
    pool->why_not_ready = why_not(r, doc, "Ready", false);
    pool->why_nodes_fail = why_not(r, doc, "NodeRegistrationHealthy", true);
}

void read_node_claim(struct reader *r, const struct doc *doc, void *into)
{
    struct node_claim *claim = into;
    const struct doc *status = field_map(r, doc, "status");
    const char *why = why_not(r, doc, "Launched", false);
    claim->pool = kube_label(read_labels(r, field_map(r, doc, "metadata")), KARPENTER_POOL);
    claim->node = field_text(r, status, "nodeName");
    claim->why_not_launched = text_is(why, "AwaitingReconciliation") ? NULL : why;
    claim->capacity = field_quantities(r, status, "capacity");
}

/* Reads the values that end in `suffix`. They are texts, and one that is no quantity is left out.
 */
static quantities read_reserved(struct reader *r, const struct doc *kubelet, const char *key,
                                const char *suffix)
{
    static const char *const names[][2] = {{"cpu", "cpu"},
                                           {"memory", "memory"},
                                           {"ephemeral-storage", "ephemeral-storage"},
                                           {"memory.available", "memory"},
                                           {"nodefs.available", "ephemeral-storage"}};
    quantities all = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = doc_text(field_map(r, kubelet, key), names[i][0]);
        if (!text || !text_ends(text, suffix))
            continue;
        text = atom_format(r->atoms, "%.*s", (int)(strlen(text) - strlen(suffix)), text);
        millis value;
        /* A threshold of 100% turns eviction off. */
        if (quantity_parse(text, &value) == STOW_OK && value >= 0)
            all = quantities_merge(
                r->atoms, all,
                list_of_one(r->atoms, quantity_make(r->atoms, atom_text(r->atoms, names[i][1]),
                                                    *suffix && value >= 100000 ? 0 : value)),
                KEEP_FIRST);
    }
    return all;
}

static void read_images(struct reader *r, const struct doc *doc, struct node_class *class)
{
    const struct doc *spec = field_map(r, doc, "spec");
    const char *alias = field_view(r, field_first(r, spec, "amiSelectorTerms", DOC_LIST), "alias"),
               *family = field_view(r, spec, "amiFamily");
    family = family ? family : alias;
    char lower[32] = "";
    for (size_t i = 0; family && family[i] && family[i] != '@' && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)family[i]);
    class->family = family ? atom_text(r->atoms, lower) : NULL;
    class->has_alias = alias;
    size_t all = list_begin(r->atoms);
    bool takes_any = false;
    EACH_ITEM (image, r, field_map(r, doc, "status"), "amis") {
        size_t begin = list_begin(r->atoms);
        EACH_ITEM (item, r, image, "requirements")
            list_add(r->atoms, read_requirement(r, item, field_required_text(r, item, "key")));
        selector types = list_end(r->atoms, begin);
        takes_any |= !types;
        if (types)
            list_add(r->atoms, types);
    }
    matcher images = list_end_distinct(r->atoms, all);
    class->images = takes_any ? NULL : images;
}

/* Returns the size of the volume that the kubelet uses, as ephemeralStorage() finds it. */
static int64_t read_disk(struct reader *r, const struct doc *spec, const char *family)
{
    const char *device = text_is(family, "bottlerocket")  ? "/dev/xvdb"
                         : text_begins(family, "windows") ? "/dev/sda1"
                                                          : "/dev/xvda";
    int64_t found = 0;
    EACH_ITEM (item, r, spec, "blockDeviceMappings") {
        int64_t bytes = field_bytes(r, field_map(r, item, "ebs"), "volumeSize");
        if (bytes && field_bool(r, item, "rootVolume"))
            return bytes;
        if (text_is(family, "custom") || text_is(field_view(r, item, "deviceName"), device))
            found = bytes;
    }
    return found;
}

void read_node_class(struct reader *r, const struct doc *doc, void *into)
{
    struct node_class *class = into;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (subnet, r, field_map(r, doc, "status"), "subnets")
        if (field_view(r, subnet, "zone"))
            list_add(r->atoms, label_make(r->atoms, field_text(r, subnet, "zone"),
                                          value_text(r, doc_get(subnet, "zoneID"))));
    class->zones = list_end_distinct(r->atoms, begin);
    class->why_not_ready = why_not(r, doc, "Ready", false);
    const struct doc *spec = field_map(r, doc, "spec"), *kubelet = field_map(r, spec, "kubelet");
    read_images(r, doc, class);
    class->disk_bytes = read_disk(r, spec, class->family);
    class->uses_instance_store = text_is(field_view(r, spec, "instanceStorePolicy"), "RAID0");
    class->max_pods = field_count(r, kubelet, "maxPods", 0);
    class->pods_per_core = field_count(r, kubelet, "podsPerCore", 0);
    class->kube_reserved = read_reserved(r, kubelet, "kubeReserved", "");
    class->system_reserved = read_reserved(r, kubelet, "systemReserved", "");
    class->eviction = read_reserved(r, kubelet, "evictionHard", "");
    class->eviction_percent = read_reserved(r, kubelet, "evictionHard", "%");
}

static void add_flags(const struct doc *container, const char *key, struct text *out)
{
    static const char *const flags[] = {"--max-nodes-total", "--cores-total", "--memory-total",
                                        "--expendable-pods-priority-cutoff"};
    EACH_DOC (word, container, key) {
        for (size_t i = 0; word->type == DOC_TEXT && i < COUNT_OF(flags); i++) {
            const char *rest =
                text_begins(word->text, flags[i]) ? word->text + strlen(flags[i]) : NULL;
            const char *value = !rest          ? NULL
                                : *rest == '=' ? rest + 1
                                : !*rest && word->next && word->next->type == DOC_TEXT
                                    ? word->next->text
                                    : NULL;
            if (!value)
                continue;
            text_separate(out, " ");
            text_add(out, "%s=%.*s", flags[i], (int)strspn(value, "-:0123456789"), value);
        }
    }
}

void autoscaler_flags_digest(const struct doc *workload, struct text *out)
{
    const char *name = doc_text(doc_get(workload, "metadata"), "name");
    if (!name || !strstr(name, "cluster-autoscaler"))
        return;
    EACH_DOC (container, doc_get(doc_get(doc_get(workload, "spec"), "template"), "spec"),
              "containers") {
        add_flags(container, "command", out);
        add_flags(container, "args", out);
    }
}

/* cluster-autoscaler passes over a group whose annotation is not a size. */
static int64_t read_size(const struct doc *annotations, const char *key, const char *other_key)
{
    const char *text = doc_text(annotations, key);
    text = text ? text : doc_text(annotations, other_key);
    long long size;
    return text && text_to_integer(text, &size) && size >= 0 ? size : -1;
}

static LIST(char) split_at_commas(struct atoms *atoms, const char *text)
{
    size_t begin = list_begin(atoms);
    while (text && *text) {
        size_t length = strcspn(text, ",");
        list_add(atoms, atom_format(atoms, "%.*s", (int)length, text));
        text += length + (text[length] == ',');
    }
    return list_end(atoms, begin);
}

/* Returns NULL unless the annotations give both CPU and memory. */
static quantities read_capacity(struct reader *r, const struct doc *annotations)
{
    const char *const names[][2] = {
        {FROM_ZERO("cpu"), "cpu"},
        {FROM_ZERO("memory"), "memory"},
        {FROM_ZERO("ephemeral-disk"), "ephemeral-storage"},
        {FROM_ZERO("maxPods"), "pods"},
        {FROM_ZERO("gpu-count"), doc_text(annotations, FROM_ZERO("gpu-type"))},
    };
    quantities all = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = doc_text(annotations, names[i][0]);
        millis value;
        if (text && names[i][1] && quantity_parse(text, &value) == STOW_OK)
            all = quantities_merge(
                r->atoms, all,
                list_of_one(r->atoms,
                            quantity_make(r->atoms, atom_text(r->atoms, names[i][1]), value)),
                KEEP_FIRST);
        else if (i < 2)
            return NULL;
    }
    return all;
}

void read_machine_group(struct reader *r, const struct doc *doc, void *into)
{
    struct machine_group *group = into;
    struct atoms *atoms = r->atoms;
    const struct doc *annotations = field_map(r, field_map(r, doc, "metadata"), "annotations"),
                     *spec = field_map(r, doc, "spec");
    group->cluster = field_text(r, spec, "clusterName");
    group->zone =
        field_text(r, field_map(r, field_map(r, spec, "template"), "spec"), "failureDomain");
    group->replicas = field_count(r, spec, "replicas", 0);
    group->is_paused = field_bool(r, spec, "paused") || doc_get(annotations, CLUSTER_API_PAUSED);
    group->min_size = read_size(annotations, CLUSTER_API_SIZE("min"), OPENSHIFT_SIZE("min"));
    group->max_size = read_size(annotations, CLUSTER_API_SIZE("max"), OPENSHIFT_SIZE("max"));
    if (group->min_size < 0 || group->max_size < group->min_size)
        group->max_size = -1;
    group->capacity = read_capacity(r, annotations);
    group->taints = split_at_commas(atoms, doc_text(annotations, FROM_ZERO("taints")));
    LIST(char) pairs = split_at_commas(atoms, doc_text(annotations, FROM_ZERO("labels")));
    size_t begin = list_begin(atoms);
    EACH (i, pairs) {
        const char *equals = strchr(pairs[i], '=');
        if (equals && equals != pairs[i])
            list_add(atoms,
                     label_make(atoms,
                                atom_format(atoms, "%.*s", (int)(equals - pairs[i]), pairs[i]),
                                atom_text(atoms, equals + 1)));
    }
    group->labels = list_end(atoms, begin);
}
