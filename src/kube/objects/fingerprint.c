/* Hashes a pod template, to tell whether a manifest's template is the one that the cluster has.
 *
 * The hash ignores the order of keys, and whatever the API server or a controller fills in. If it
 * is wrong, it reports an unchanged template as changed, so a rollout is checked that would not
 * happen. Snapshots store these hashes, so a change to the method needs a new snapshot format. */
#include "kube/objects/read.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The fields that the API server or a controller fills in, with their default values. */
static const struct {
    const char *key, *value; /* a NULL value matches any value */
} server_defaults[] = {
    {"creationTimestamp", NULL},
    {"pod-template-hash", NULL},
    {RESTARTED_AT, NULL}, /* compared separately, since `kubectl apply` keeps it */
    {"controller-uid", NULL},
    {"job-name", NULL},
    {"batch.kubernetes.io/controller-uid", NULL},
    {"batch.kubernetes.io/job-name", NULL},
    {"terminationMessagePath", "/dev/termination-log"},
    {"terminationMessagePolicy", "File"},
    {"dnsPolicy", "ClusterFirst"},
    {"schedulerName", "default-scheduler"},
    {"terminationGracePeriodSeconds", "30"},
    {"protocol", "TCP"},
    {"scheme", "HTTP"},
    {"path", "/"},
    {"apiVersion", "v1"},
    {"divisor", "0"},
    {"timeoutSeconds", "1"},
    {"periodSeconds", "10"},
    {"successThreshold", "1"},
    {"failureThreshold", "3"},
    {"initialDelaySeconds", "0"},
    {"defaultMode", "420"},
    {"defaultMode", "0644"},
    {"expirationSeconds", "3600"},
    {"volumeMode", "Filesystem"},
    {"readOnly", "false"},
    {"hostNetwork", "false"},
    {"hostPID", "false"},
    {"hostIPC", "false"},
    {"stdin", "false"},
    {"tty", "false"},
};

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
    if (text_is(value->key, "imagePullPolicy"))
        return is_default_pull_policy(parent, value->text);
    if (text_is(value->key, "restartPolicy"))
        return text_is(parent->key, "spec") && text_is(value->text, "Always");
    if (text_is(value->key, "serviceAccount"))
        return doc_get(parent, "serviceAccountName") != NULL;
    for (size_t i = 0; i < COUNT_OF(server_defaults); i++)
        if (*value->key == *server_defaults[i].key && text_is(value->key, server_defaults[i].key) &&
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
    else if (text_is_one_of(parent->key, "requests limits overhead") ||
             text_is_one_of(value->key, "sizeLimit divisor"))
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
            text_is_one_of(container->key,
                           "labelSelector namespaceSelector selector " REQUIRED_AFFINITY));
}

/* Returns the sum of the hashes of all scalars, each seeded with its path. A sum ignores the order
 * of keys, and most empty maps and lists add nothing to it. */
static uint64_t hash_children(const struct doc *parent, uint64_t path)
{
    uint64_t sum = 0, position = 0;
    for (const struct doc *child = parent->first; child; child = child->next, position++) {
        const char *key = text_is(child->key, "serviceAccount") ? "serviceAccountName" : child->key;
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
