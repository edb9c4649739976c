/* Hashes groups and jobs, to tell whether a change needs new allocations. Only hashes are kept,
 * since the fields include environments and templates. A group's hash ignores the order of keys,
 * and the defaults that the server fills in. */
#include "nomad/objects/read.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <ctype.h>

/* The server's defaults. Every other field defaults to its zero value. A NULL value here means that
 * the field is always ignored. */
static const struct {
    const char *block, *key, *value;
} defaults[] = {
    {"Artifacts", "GetterMode", "any"},
    {"Artifacts", "RelativeDest", "local/"},
    {"CSIPluginConfig", "HealthTimeout", "30000000000"},
    {"CSIPluginConfig", "MountDir", "/csi"},
    {"CSIPluginConfig", "StagePublishBaseDir", "/local/csi"},
    {"Consul", "Cluster", "default"},
    {"Devices", "Count", "1"},
    {"Affinities", "Weight", "50"},
    {"DynamicPorts", "HostNetwork", "default"},
    {"ReservedPorts", "HostNetwork", "default"},
    {"EphemeralDisk", "SizeMB", "300"},
    {"Identity", "Audience", NULL},
    {"Identity", "Name", "default"},
    {"NUMA", "Affinity", "none"},
    {"Proxy", "Expose", NULL},
    {"Resources", "CPU", NULL}, /* see hash_task() */
    {"Resources", "MemoryMB", "300"},
    {"SidecarService", "Port", NULL},
    {"Templates", "ChangeMode", "restart"},
    {"Templates", "Gid", "-1"},
    {"Templates", "Uid", "-1"},
    {"Templates", "LeftDelim", "{{"},
    {"Templates", "Perms", "0644"},
    {"Templates", "RightDelim", "}}"},
    {"Templates", "Splay", "5000000000"},
    {"Vault", "ChangeMode", "restart"},
    {"Vault", "ChangeSignal", "SIGHUP"},
    {"Vault", "Cluster", "default"},
    {"Vault", "Env", "true"},
    {"VolumeMounts", "PropagationMode", "private"},
};

static bool is_default(const char *block, const struct doc *value)
{
    bool is_scalar = value->type < DOC_LIST;
    for (size_t i = 0; value->key && i < COUNT_OF(defaults); i++)
        if (strcasecmp(value->key, defaults[i].key) == 0 &&
            strcasecmp(block, defaults[i].block) == 0)
            return !defaults[i].value || (is_scalar && text_is(value->text, defaults[i].value));
    return is_scalar && value->type != DOC_TEXT && text_is_one_of(value->text, "0 false");
}

/* Returns whether an item is a port or an identity that the server adds. */
static bool is_added_by_server(const char *block, const struct doc *item)
{
    const char *label = doc_text(item, "Label"), *name = doc_text(item, "Name");
    return text_begins(label, "connect-") || text_begins(label, "svc_") ||
           (text_is(block, "Identities") &&
            text_is_one_of(name ? name : "", "vault_default consul_default"));
}

/* Mixes a key into the hash of its value, ignoring the key's case unless `is_exact` is set. A hash
 * of 0, which means an absent value, stays 0. */
static uint64_t hash_with_key(const char *key, uint64_t hash, bool is_exact)
{
    for (; hash && *key; key++)
        hash = XXH3_64bits_withSeed(&(int){is_exact ? *key : tolower((unsigned char)*key)},
                                    sizeof(int), hash);
    return hash;
}

/* Returns the hash of a value, or 0 if the value is equivalent to being absent. `is_exact` is set
 * inside the user's own maps, such as Env, where zeros and the case of keys matter. */
static uint64_t hash_of(const struct doc *value, const char *block, bool is_exact)
{
    if (!value || value->type == DOC_NULL ||
        (!is_exact &&
         (!value->length || is_default(block, value) || is_added_by_server(block, value))))
        return 0;
    if (value->type < DOC_LIST)
        return !is_exact && text_is(value->key, "ChangeSignal")
                   ? hash_with_key(value->text, 1, false)
                   : XXH3_64bits(value->text, value->length);
    if (is_exact && !value->length)
        return value->type;
    is_exact |=
        value->key && text_is_one_of(value->key, "Config Env Meta GetterOptions GetterHeaders");
    uint64_t hash = 0;
    for (const struct doc *child = value->first; child; child = child->next) {
        uint64_t own = hash_of(child, value->key ? value->key : block, is_exact);
        if (child->key)
            hash += hash_with_key(child->key, own, is_exact);
        else if (own)
            hash = XXH3_64bits_withSeed(&own, sizeof own, hash);
    }
    return hash;
}

static uint64_t hash_fields(struct reader *r, const struct doc *parent, const char *const *keys)
{
    uint64_t hash = 0;
    for (; *keys; keys++)
        hash += hash_with_key(*keys, hash_of(field_get(r, parent, *keys), "", false), true);
    return hash;
}

#define FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static uint64_t hash_task(struct reader *r, const struct doc *task, bool renders_templates)
{
    const struct doc *resources = field_map(r, task, "Resources");
    const struct doc *renders =
        field_of_type(r, field_map(r, task, "RestartPolicy"), "RenderTemplates", DOC_BOOL);
    uint64_t parts[] = {
        hash_fields(r, task,
                    FIELDS("Name", "Driver", "User", "Config", "Env", "Meta", "Artifacts", "Vault",
                           "Consul", "Templates", "CSIPluginConfig", "VolumeMounts", "Resources",
                           "Identity", "Identities", "Secrets")),
        hash_fields(r, field_map(r, task, "LogConfig"), FIELDS("Disabled")),
        field_amount(r, resources, "Cores", 0) ? 0
                                               : (uint64_t)field_amount(r, resources, "CPU", 100),
        field_map(r, task, "Vault") != NULL,
        renders ? doc_is_true(renders) : renders_templates,
    };
    return XXH3_64bits(parts, sizeof parts);
}

uint64_t digest_of_group(struct reader *r, const struct doc *job, const struct doc *group)
{
    const struct doc *restart = field_map(r, group, "RestartPolicy");
    uint64_t parts[] = {
        hash_fields(r, job, FIELDS("Meta")),
        hash_fields(r, group, FIELDS("Meta", "EphemeralDisk", "Networks", "Volumes", "Consul")),
        0,
    };
    EACH_ITEM (service, r, group, "Services") {
        const struct doc *connect = field_map(r, service, "Connect");
        parts[2] += hash_fields(r, connect, FIELDS("Native", "SidecarService")) +
                    (field_map(r, connect, "SidecarService") != NULL) +
                    hash_fields(r, field_map(r, connect, "SidecarTask"),
                                FIELDS("Driver", "Config", "Env", "Resources"));
    }
    EACH_ITEM (task, r, group, "Tasks")
        if (!text_begins(field_view(r, task, "Kind"), "connect-") ||
            text_begins(field_view(r, task, "Kind"), "connect-native"))
            parts[2] += hash_task(r, task, field_bool(r, restart, "RenderTemplates"));
    return XXH3_64bits(parts, sizeof parts);
}

struct hash_list {
    uint64_t *at;
    size_t count, capacity;
};

static void add_field_hashes(const struct doc *value, uint64_t path, struct hash_list *out)
{
    if (value->key && text_is_one_of(value->key, "MaxClientDisconnect PreventRescheduleOnLost "
                                                 "StopAfterClientDisconnect"))
        return; /* the server drops these */
    if (value->type < DOC_LIST) {
        if (value->type != DOC_NULL && value->length && !is_default("", value))
            must_push(out, XXH3_64bits_withSeed(value->text, value->length, path));
        return;
    }
    size_t index = 0;
    for (const struct doc *child = value->first; child; child = child->next, index++)
        add_field_hashes(child,
                         child->key ? hash_with_key(child->key, path, false)
                                    : XXH3_64bits_withSeed(&index, sizeof index, path),
                         out);
}

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

const uint64_t *digest_job_fields(struct reader *r, const struct doc *job)
{
    struct hash_list all = {0};
    for (const struct doc *field = job->first; field; field = field->next)
        if (!text_is_one_of(field->key, "Status StatusDescription Stable Version SubmitTime "
                                        "CreateIndex ModifyIndex JobModifyIndex"))
            add_field_hashes(field, hash_with_key(field->key, 1, false), &all);
    vec_sort(&all, ascending);
    const uint64_t *atom = atom_bytes(r->atoms, all.at, all.count * sizeof *all.at);
    vec_free(&all);
    return atom;
}
