/* Hashes a pod template, to tell whether a manifest's template is the one that the cluster has.
 *
 * The hash ignores the order of keys, and whatever the API server or a controller fills in. If it
 * is wrong, it reports an unchanged template as changed, so a rollout is checked that would not
 * happen. Snapshots store these hashes, so a change to the method needs a new snapshot format. */
#include "kube/objects/read.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* clang-format off */
#define DEFAULT(key, value) {key, sizeof(key) - 1, value}
/* clang-format on */

/* The fields that the API server or a controller fills in, with their default values. */
static const struct {
    const char *key;
    size_t key_length;
    const char *value; /* NULL matches any value */
} server_defaults[] = {
    DEFAULT("creationTimestamp", NULL),
    DEFAULT("pod-template-hash", NULL),
    DEFAULT("rollouts-pod-template-hash", NULL),
    DEFAULT(RESTARTED_AT, NULL), /* compared separately, since `kubectl apply` keeps it */
    DEFAULT("controller-uid", NULL),
    DEFAULT("job-name", NULL),
    DEFAULT("batch.kubernetes.io/controller-uid", NULL),
    DEFAULT("batch.kubernetes.io/job-name", NULL),
    DEFAULT("terminationMessagePath", "/dev/termination-log"),
    DEFAULT("terminationMessagePolicy", "File"),
    DEFAULT("dnsPolicy", "ClusterFirst"),
    DEFAULT("schedulerName", "default-scheduler"),
    DEFAULT("terminationGracePeriodSeconds", "30"),
    DEFAULT("protocol", "TCP"),
    DEFAULT("scheme", "HTTP"),
    DEFAULT("path", "/"),
    DEFAULT("apiVersion", "v1"),
    DEFAULT("divisor", "0"),
    DEFAULT("timeoutSeconds", "1"),
    DEFAULT("periodSeconds", "10"),
    DEFAULT("successThreshold", "1"),
    DEFAULT("failureThreshold", "3"),
    DEFAULT("initialDelaySeconds", "0"),
    DEFAULT("defaultMode", "420"),
    DEFAULT("defaultMode", "0644"),
    DEFAULT("expirationSeconds", "3600"),
    DEFAULT("volumeMode", "Filesystem"),
    DEFAULT("readOnly", "false"),
    DEFAULT("hostNetwork", "false"),
    DEFAULT("hostPID", "false"),
    DEFAULT("hostIPC", "false"),
    DEFAULT("stdin", "false"),
    DEFAULT("tty", "false"),
};

/* Every field of every template is compared with several keys, so this compares lengths first. */
static inline bool has_key(const struct doc *doc, const char *key)
{
    return doc->key_length == strlen(key) && memcmp(doc->key, key, strlen(key)) == 0;
}

static bool is_default_pull_policy(const struct doc *container, const char *policy)
{
    const struct doc *image = doc_get(container, "image");
    const char *name = image && image->type == DOC_TEXT ? image->text : "";
    const char *last = strrchr(name, '/') ? strrchr(name, '/') : name;
    bool is_latest = !strpbrk(last, ":@") || text_ends(last, ":latest");
    return text_is(policy, is_latest ? "Always" : "IfNotPresent");
}

static bool is_server_default(const struct doc *parent, const struct doc *value)
{
    if (!value->key)
        return false;
    /* An empty field is the same as an absent one, but an empty label value is significant. */
    if (value->type == DOC_NULL || !value->length)
        return !text_is_one_of(parent->key, "labels annotations nodeSelector matchLabels");
    if (has_key(value, "imagePullPolicy"))
        return is_default_pull_policy(parent, value->text);
    if (has_key(value, "restartPolicy"))
        return has_key(parent, "spec") && text_is(value->text, "Always");
    if (has_key(value, "serviceAccount"))
        return doc_get(parent, "serviceAccountName") != NULL;
    for (size_t i = 0; i < COUNT_OF(server_defaults); i++)
        if (value->key_length == server_defaults[i].key_length &&
            text_is(value->key, server_defaults[i].key) &&
            (!server_defaults[i].value || text_is(value->text, server_defaults[i].value)))
            return true;
    return false;
}

static uint64_t hash_scalar(const struct doc *parent, const struct doc *value, uint64_t path)
{
    millis number = 0;
    if (value->type == DOC_NULL)
        return XXH3_64bits_withSeed("", 0, path);
    if (value->type == DOC_BOOL)
        number = doc_is_true(value);
    else if (has_key(parent, "requests") || has_key(parent, "limits") ||
             has_key(parent, "overhead") || has_key(value, "sizeLimit") ||
             has_key(value, "divisor"))
        (void)quantity_parse(value->text, &number);
    else if (value->type == DOC_NUMBER)
        number = strtoll(value->text, NULL, 0);
    else
        return XXH3_64bits_withSeed(value->text, value->length, path);
    return XXH3_64bits_withSeed(&number, sizeof number, path);
}

/* Returns whether an empty map or list differs from an absent one, as an empty selector does. */
static bool is_significant_when_empty(const struct doc *container)
{
    return !container->key ||
           (container->type == DOC_MAP &&
            (has_key(container, "labelSelector") || has_key(container, "namespaceSelector") ||
             has_key(container, "selector") || has_key(container, REQUIRED_AFFINITY)));
}

/* Returns the sum of the hashes of all scalars, each seeded with its path. A sum ignores the order
 * of keys, and most empty maps and lists add nothing to it. */
static uint64_t hash_children(const struct doc *parent, uint64_t path)
{
    uint64_t sum = 0, position = 0;
    for (const struct doc *child = parent->first; child; child = child->next, position++) {
        const char *key = has_key(child, "serviceAccount") ? "serviceAccountName" : child->key;
        uint64_t own = key ? XXH3_64bits_withSeed(key, strlen(key), path)
                           : XXH3_64bits_withSeed(&position, sizeof position, path);
        if (child->type >= DOC_LIST)
            sum += hash_children(child, own) + (is_significant_when_empty(child) ? own : 0);
        else if (!is_server_default(parent, child))
            sum += hash_scalar(parent, child, own);
    }
    return sum;
}

uint64_t template_fingerprint(const struct doc *template)
{
    return hash_children(template, 0) | 1;
}
