/* Implements node_class.h, after NewInstanceType in karpenter-provider-aws. */
#include "kube/autoscalers/node_class.h"

#include "kube/translate/amounts.h"
#include "whatif/groups/type_amounts.h"
#include "whatif/questions/catalogue.h"

#define DISK "ephemeral-storage"
#define MIB ((millis)1000 << 20)

enum {
    DEFAULT_DISK_MIB = 20 << 10,
    RESERVED_DISK_MIB = 1 << 10,
    EVICTION_MEMORY_MIB = 100,
    EVICTION_DISK_PERCENT = 10,
    AUTO_MODE_MAX_PODS = 110,
};

/* That is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest. */
int64_t default_reserved_cpu_milli(int64_t cores)
{
    static const int64_t reserved[] = {0, 60, 70, 75, 80};
    return cores <= 4 ? reserved[cores] : reserved[4] + (cores - 4) * 5 / 2;
}

int64_t default_reserved_memory_mib(int64_t pods)
{
    return 255 + 11 * pods;
}

static bool is_auto_mode(const struct karpenter_pool *pool)
{
    return text_is(pool->spec.class_kind, "NodeClass");
}

static bool has_family(const struct karpenter_pool *pool, const char *prefix)
{
    return pool->class && text_begins(pool->class->family, prefix);
}

static millis stated_or(quantities stated, const char *name, millis fallback)
{
    const struct quantity *own = quantities_find(stated, name);
    return own ? quantity_millis(own) : fallback;
}

/* Returns what is left of a capacity for pods, by the class's settings and these defaults. */
static millis less_reserved(const struct node_class *class, const char *name, millis capacity,
                            millis reserved, millis eviction)
{
    const struct quantity *percent = quantities_find(class->eviction_percent, name);
    millis left = capacity - stated_or(class->kube_reserved, name, reserved) -
                  stated_or(class->system_reserved, name, 0) -
                  (percent ? capacity / 100000 * quantity_millis(percent)
                           : stated_or(class->eviction, name, eviction));
    return left > 0 ? left : 0;
}

static millis allocatable_disk(const struct node_class *class, const char *name)
{
    millis size = class->disk_bytes ? (millis) class->disk_bytes * 1000 : DEFAULT_DISK_MIB * MIB;
    return less_reserved(class, name, size, RESERVED_DISK_MIB * MIB,
                         size / 100 * EVICTION_DISK_PERCENT);
}

static int64_t most_pods(const struct karpenter_pool *pool, int64_t cores, int64_t usual)
{
    const struct node_class *class = pool->class;
    int64_t pods = class && class->max_pods ? class->max_pods : usual,
            most = is_auto_mode(pool) ? AUTO_MODE_MAX_PODS
                   : class && class->pods_per_core && !has_family(pool, "bottlerocket")
                       ? (int64_t)wide_min((wide) class->pods_per_core * cores, INT32_MAX)
                       : pods;
    return pods < most ? pods : most;
}

static int64_t amount_named(struct kube *kube, const struct amount *amounts, const char *name)
{
    const struct map_slot *slot = map_find(&kube->cluster->resource_by_name, MAP_KEY(name));
    return slot ? amounts_value(amounts, slot->number) : 0;
}

static void set_amount(struct kube *kube, const struct amount **amounts, const char *name,
                       millis value)
{
    *amounts = amounts_overridden(
        kube->atoms, *amounts,
        translate_bounds(kube, list_of_one(kube->atoms, quantity_make(kube->atoms, name, value))));
}

static bool has_image(const struct karpenter_pool *pool, label_list labels)
{
    return !pool->class || matcher_matches(pool->class->images, labels);
}

static bool states(const struct node_class *class, const char *name)
{
    return quantities_find(class->kube_reserved, name) ||
           quantities_find(class->system_reserved, name) ||
           quantities_find(class->eviction, name) || quantities_find(class->eviction_percent, name);
}

static void lower(struct kube *kube, const struct kube_node *model, struct group_type *type,
                  const char *name, millis value)
{
    if (value < stated_or(model->allocatable, name, 0))
        set_amount(kube, &type->node.resources, name, value);
}

/* A node is believed where the class would give it more. Only with a proposed class is it sure to
 * be out of date, so only then do the defaults count against it. */
bool node_class_revise(struct kube *kube, const struct karpenter_pool *pool,
                       const struct kube_node *model, struct group_type *type)
{
    const struct node_class *class = pool->class;
    if (!class)
        return true;
    const char *cpu = kube->names.cpu, *memory = kube->names.memory,
               *disk = atom_text(kube->atoms, DISK);
    millis all_cpu = stated_or(model->cpu_and_memory, cpu, 0),
           all_memory = stated_or(model->cpu_and_memory, memory, 0);
    int64_t is_new = class->object.proposed, cores = (int64_t)wide_min(all_cpu / 1000, INT32_MAX),
            usual = (int64_t)wide_min(stated_or(model->allocatable, kube->names.pods, 0) / 1000,
                                      INT32_MAX),
            pods = most_pods(pool, cores, usual);
    lower(kube, model, type, kube->names.pods, (millis)pods * 1000);
    if (all_cpu && states(class, cpu))
        lower(kube, model, type, cpu,
              less_reserved(class, cpu, all_cpu, (millis)is_new * default_reserved_cpu_milli(cores),
                            0));
    if (all_memory && states(class, memory))
        lower(kube, model, type, memory,
              less_reserved(class, memory, all_memory,
                            MIB * is_new * default_reserved_memory_mib(pods < usual ? pods : usual),
                            MIB * is_new * EVICTION_MEMORY_MIB));
    if (class->disk_bytes && !class->uses_instance_store)
        lower(kube, model, type, disk, allocatable_disk(class, disk));
    type->allocatable = amounts_overridden(kube->atoms, type->allocatable, type->node.resources);
    return has_image(pool, model->labels);
}

/* Auto Mode has Karpenter's labels under a prefix of its own. */
static label_list configure_labels(struct atoms *atoms, const struct karpenter_pool *pool,
                                   label_list labels)
{
    const char *prefix = "karpenter.k8s.aws/", *os = atom_text(atoms, "kubernetes.io/os");
    bool is_windows = has_family(pool, "windows");
    size_t begin = list_begin(atoms);
    if (is_windows)
        list_add(atoms, label_make(atoms, os, atom_text(atoms, "windows")));
    EACH (i, labels) {
        const char *key = labels[i]->key;
        if (is_auto_mode(pool) && text_begins(key, prefix))
            key = atom_format(atoms, "eks.amazonaws.com/%s", key + strlen(prefix));
        if (!is_windows || key != os)
            list_add(atoms, label_make(atoms, key, labels[i]->value));
    }
    return list_end(atoms, begin);
}

static bool can_launch(const struct karpenter_pool *pool, const struct node_type *type)
{
    const struct instance_type *instance = type->instance;
    const char *dot = strchr(instance->name, '.');
    if (is_auto_mode(pool))
        return instance->vcpus > 1 && !(dot && text_is_one_of(dot + 1, "nano micro small"));
    return has_image(pool, type->labels) &&
           !(has_family(pool, "windows") && text_is(instance->architecture, "arm64")) &&
           !(has_family(pool, "al2023") && text_begins(instance->name, "a1."));
}

/* The disk is that of the node that the type copies, unless that may be the node's instance store.
 */
static void configure_disk(struct kube *kube, const struct karpenter_pool *pool,
                           struct node_type *type)
{
    static const struct node_class defaults;
    const struct node_class *class = pool->class ? pool->class : &defaults;
    label_list model = type->like == NO_NODE ? NULL : kube->cluster->nodes[type->like].def->labels;
    const char *name = atom_text(kube->atoms, DISK);
    if (class->disk_bytes || class->uses_instance_store ||
        (!pool->class && (kube_label(model, "karpenter.k8s.aws/instance-local-nvme") ||
                          kube_label(model, "eks.amazonaws.com/instance-local-nvme"))))
        set_amount(kube, &type->resources, name, allocatable_disk(class, name));
}

/* The estimate has the default reservations, which the class may replace. */
bool node_class_configure(struct kube *kube, const struct karpenter_pool *pool,
                          struct node_type *type)
{
    const struct instance_type *instance = type->instance;
    int64_t usual = amount_named(kube, type->resources, kube->names.pods),
            pods = most_pods(pool, instance->vcpus, usual);
    set_amount(kube, &type->resources, kube->names.pods, (millis)pods * 1000);
    configure_disk(kube, pool, type);
    const char *names[] = {kube->names.cpu, kube->names.memory};
    const millis reserved[] = {default_reserved_cpu_milli(instance->vcpus),
                               MIB * default_reserved_memory_mib(usual)},
                 eviction[] = {0, MIB * EVICTION_MEMORY_MIB};
    for (size_t i = 0; pool->class && i < COUNT_OF(names); i++) {
        millis capacity =
            amount_in_millis(names[i], amount_named(kube, type->resources, names[i])) +
            reserved[i] + eviction[i];
        /* Most images reserve memory by the usual number of pods, whatever `maxPods` is. */
        bool follows_max = i && (has_family(pool, "bottlerocket") || has_family(pool, "windows"));
        set_amount(
            kube, &type->resources, names[i],
            less_reserved(pool->class, names[i], capacity,
                          follows_max ? MIB * default_reserved_memory_mib(pods) : reserved[i],
                          eviction[i]));
    }
    type->labels = configure_labels(kube->atoms, pool, type->labels);
    return can_launch(pool, type);
}

bool node_class_leaves_open(const struct karpenter_pool *pool, const char *resource)
{
    return text_is(resource, DISK) ? !pool->class || pool->class->uses_instance_store
                                   : text_begins(resource, "vpc.amazonaws.com/") ||
                                         text_begins(resource, "aws.amazon.com/");
}

bool node_class_has_device_plugin(const struct karpenter_pool *pool)
{
    return is_auto_mode(pool) || has_family(pool, "bottlerocket");
}
