/* The labels and the allocatable amounts follow NewInstanceType in karpenter-provider-aws. */
#include "kube/whatif/instance_types.h"

#include "kube/autoscalers/node_class.h"

#include <stdio.h>

enum {
    KUBELET_MAX_PODS = 110,
    /* A root volume of 20 GiB, less 10% for the eviction threshold and 1 GiB for the system. */
    DEFAULT_DISK_GIB = 17,
};

#define AWS "karpenter.k8s.aws/instance-"

static int64_t allocatable_cpu_milli(const struct instance_type *instance)
{
    int64_t cores = instance->vcpus;
    return instance->allocatable_cpu_milli >= 0 ? instance->allocatable_cpu_milli
                                                : cores * 1000 - default_reserved_cpu_milli(cores);
}

/* The virtual machine loses 7.5%, and 100 MiB are the eviction threshold. */
static int64_t allocatable_memory_mib(const struct instance_type *instance, int64_t pods)
{
    int64_t usable = instance->memory_mib - (text_is(instance->architecture, "arm64") ? 64 : 0),
            left = usable - (usable * 75 + 999) / 1000 - default_reserved_memory_mib(pods) - 100;
    return instance->allocatable_memory_mib >= 0 ? instance->allocatable_memory_mib
           : left > 0                            ? left
                                                 : 0;
}

static const char *gpu_resource(const struct instance_type *instance)
{
    return text_is(instance->gpu_maker, "amd")      ? "amd.com/gpu"
           : text_is(instance->gpu_maker, "habana") ? "habana.ai/gaudi"
                                                    : "nvidia.com/gpu";
}

struct amounts {
    struct amount *at;
    size_t count, capacity;
};

static void add_amount(struct simulation *sim, struct amounts *amounts, const char *name,
                       int64_t value, const char *unit)
{
    struct amount amount;
    char text[32];
    (void)snprintf(text, sizeof text, "%lld%s", (long long)value, unit);
    if (!sim->ops->parse_amount(sim, atom_text(sim->atoms, name), text, &amount))
        return;
    EACH_IN (i, amounts)
        if (amounts->at[i].resource == amount.resource)
            return;
    must_push(amounts, amount);
}

/* Of the resources of `like`, only the disk comes from its pool and not from its instance type. */
static const struct amount *resources_of(struct simulation *sim,
                                         const struct instance_type *instance, node_id like)
{
    struct amounts amounts = {0};
    int64_t pods = instance->max_pods >= 0 ? instance->max_pods : KUBELET_MAX_PODS;
    add_amount(sim, &amounts, "cpu", allocatable_cpu_milli(instance), "m");
    add_amount(sim, &amounts, "memory", allocatable_memory_mib(instance, pods), "Mi");
    add_amount(sim, &amounts, "pods", pods, "");
    if (instance->gpus > 0)
        add_amount(sim, &amounts, gpu_resource(instance), instance->gpus, "");
    if (like == NO_NODE)
        add_amount(sim, &amounts, "ephemeral-storage", DEFAULT_DISK_GIB, "Gi");
    const struct amount *copied = like == NO_NODE ? NULL : sim->cluster->nodes[like].def->capacity;
    EACH_AMOUNT (i, copied) {
        const char *name = sim->cluster->resources.at[copied[i].resource]->name;
        if (!text_is(name, "ephemeral-storage"))
            add_amount(sim, &amounts, name, 0, "");
    }
    const struct amount *made = amounts_make(sim->atoms, amounts.at, amounts.count);
    vec_free(&amounts);
    return made;
}

/* Adds a label to the list that is open, unless the catalogue states its key. */
static void add_label(struct atoms *atoms, const struct instance_type *instance, const char *key,
                      const char *value)
{
    key = atom_text(atoms, key);
    if (value && *value && !labels_value(instance->labels, key))
        list_add(atoms, label_make(atoms, key, atom_text(atoms, value)));
}

static const char *part(struct atoms *atoms, const char *stated, const char *start, size_t length)
{
    return stated ? stated : atom_format(atoms, "%.*s", (int)length, start);
}

/* A name such as m6i.2xlarge has the category m, the generation 6, the family m6i and the size
 * 2xlarge. In u-6tb1.metal, the generation follows the memory. */
static void add_name_labels(struct atoms *atoms, const struct instance_type *instance)
{
    const char *name = instance->name, *dot = strchr(name, '.');
    size_t letters = dot ? strspn(name, "abcdefghijklmnopqrstuvwxyz") : 0;
    const char *family = part(atoms, instance->family, name, dot ? (size_t)(dot - name) : 0),
               *digits = name + letters, *terabytes = strstr(digits, "tb");
    digits = *digits == '-' && terabytes ? terabytes + 2 : digits;
    size_t digit_count = letters ? strspn(digits, "0123456789") : 0;
    add_label(atoms, instance, AWS "category",
              part(atoms, instance->category, name, digit_count ? letters : 0));
    add_label(atoms, instance, AWS "generation",
              part(atoms, instance->generation, digits, digit_count));
    add_label(atoms, instance, AWS "family", family);
    add_label(atoms, instance, AWS "size", dot ? dot + 1 : NULL);
    add_label(atoms, instance, AWS "capability-flex", strstr(family, "-flex") ? "true" : "false");
}

static label_list labels_of(struct atoms *atoms, const struct instance_type *instance, node_id like)
{
    size_t begin = list_begin(atoms);
    EACH (i, instance->labels)
        if (instance->labels[i]->value)
            list_add(atoms, instance->labels[i]);
    add_label(atoms, instance, "node.kubernetes.io/instance-type", instance->name);
    add_label(atoms, instance, "beta.kubernetes.io/instance-type", instance->name);
    add_label(atoms, instance, "kubernetes.io/arch", instance->architecture);
    add_label(atoms, instance, "beta.kubernetes.io/arch", instance->architecture);
    if (like == NO_NODE) {
        add_label(atoms, instance, "kubernetes.io/os", "linux");
        add_label(atoms, instance, "karpenter.sh/capacity-type", "on-demand");
    }
    add_name_labels(atoms, instance);
    add_label(atoms, instance, AWS "cpu", atom_format(atoms, "%lld", (long long)instance->vcpus));
    add_label(atoms, instance, AWS "memory",
              atom_format(atoms, "%lld", (long long)instance->memory_mib));
    add_label(atoms, instance, AWS "gpu-name", instance->gpu_model);
    add_label(atoms, instance, AWS "gpu-manufacturer", instance->gpu_maker);
    if (instance->gpus > 0 || instance->gpu_model)
        add_label(atoms, instance, AWS "gpu-count",
                  atom_format(atoms, "%lld", instance->gpus > 0 ? (long long)instance->gpus : 0));
    if (instance->gpus > 0 && text_is(gpu_resource(instance), "nvidia.com/gpu"))
        add_label(atoms, instance, "nvidia.com/gpu.present", "true");
    return list_end(atoms, begin);
}

struct node_type kube_type_of_instance(struct simulation *sim, const struct instance_type *instance,
                                       node_id like)
{
    return (struct node_type){instance->name,
                              like,
                              resources_of(sim, instance, like),
                              labels_of(sim->atoms, instance, like),
                              .price = instance->price,
                              .has_devices = like != NO_NODE,
                              .instance = instance};
}
