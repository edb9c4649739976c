/* Implements hardware_labels.h. */
#include "kube/autoscalers/hardware_labels.h"

bool kube_label_is_of_hardware(const char *key)
{
    static const char *const prefixes[] = {"karpenter.k8s.aws/instance-",
                                           "eks.amazonaws.com/instance-",
                                           "karpenter.azure.com/sku-",
                                           "nvidia.com/",
                                           "amd.com/gpu",
                                           "feature.node.kubernetes.io/",
                                           "k8s.amazonaws.com/accelerator"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_begins(key, prefixes[i]))
            return true;
    return false;
}

/* EKS Auto Mode has Karpenter's labels under another prefix. */
static const char *without_provider(const char *key)
{
    const char *name = strstr(key, "/instance-");
    return name ? name : key;
}

bool kube_instance_may_have_label(const struct instance_type *instance, const char *key)
{
    if (!kube_label_is_of_hardware(key))
        return false;
    EACH (i, instance->labels)
        if (text_is(without_provider(instance->labels[i]->key), without_provider(key)))
            return false;
    bool is_of_gpus = strstr(key, "gpu") || text_begins(key, "nvidia.com/") ||
                      text_is(key, "k8s.amazonaws.com/accelerator");
    return !is_of_gpus || instance->gpus > 0 || instance->gpu_model;
}
