/* The constraints that a server adds to a group for the features that it uses. */
#include "nomad/objects/read.h"

#include <ctype.h>

struct implying {
    struct reader *r;
    LIST(struct nomad_constraint) own;
    size_t begin; /* of the open list */
};

static void imply(struct implying *in, const char *left, const char *operator_name,
                  const char *right)
{
    list_add_once(in->r->atoms, in->begin,
                  constraint_make(nomad_of(in->r), left, operator_name, right, 0));
}

/* The user's own constraint on one of these versions takes the place of the server's. */
static void imply_unless_stated(struct implying *in, const char *left, const char *right)
{
    EACH (i, in->own)
        if (text_is(in->own[i]->left, left))
            return;
    imply(in, left, "semver", right);
}

static const char *version_of(struct reader *r, const char *product, const struct doc *block)
{
    const char *cluster = field_view(r, block, "Cluster");
    return cluster && !text_is(cluster, "default")
               ? atom_format(r->atoms, "${attr.%s.%s.version}", product, cluster)
               : atom_format(r->atoms, "${attr.%s.version}", product);
}

static void imply_by_services(struct implying *in, const struct doc *parent)
{
    struct reader *r = in->r;
    const char *partition = field_view(r, field_map(r, parent, "Consul"), "Partition");
    if (partition)
        imply(in, "${attr.consul.partition}", "=", partition);
    EACH_ITEM (service, r, parent, "Services") {
        if (!text_is(field_view(r, service, "Provider"), "nomad")) {
            imply_unless_stated(in, version_of(r, "consul", service), ">= 1.8.0");
        } else {
            imply(in, "${attr.nomad.service_discovery}", "=", "true");
            if (field_first(r, service, "Checks", DOC_LIST))
                imply(in, "${attr.nomad.version}", "semver", ">= 1.4.0");
        }
        const struct doc *sidecar =
            field_map(r, field_map(r, service, "Connect"), "SidecarService");
        if (field_map(r, field_map(r, sidecar, "Proxy"), "TransparentProxy")) {
            imply_unless_stated(in, "${attr.plugins.cni.version.consul-cni}", ">= 1.4.2");
            imply(in, "${attr.nomad.version}", "semver", ">= 1.8.0-dev");
        }
    }
}

static void add_signal(struct reader *r, size_t begin, const char *signal)
{
    struct text upper = {0};
    for (; signal && *signal; signal++)
        text_add(&upper, "%c", toupper((unsigned char)*signal));
    if (upper.count)
        list_add_once(r->atoms, begin, text_finish(&upper, r->atoms));
}

static void add_change_signal(struct reader *r, size_t begin, const struct doc *block,
                              const char *fallback)
{
    const char *signal = field_view(r, block, "ChangeSignal");
    if (text_is(field_view(r, block, "ChangeMode"), "signal"))
        add_signal(r, begin, signal ? signal : fallback);
}

static void imply_by_signals(struct implying *in, const struct doc *group)
{
    struct reader *r = in->r;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (task, r, group, "Tasks") {
        add_signal(r, begin, field_view(r, task, "KillSignal"));
        add_change_signal(r, begin, field_map(r, task, "Vault"), "SIGHUP");
        EACH_ITEM (template, r, task, "Templates")
            add_change_signal(r, begin, template, NULL);
    }
    LIST(char) signals = list_end_sorted(r->atoms, begin, text_order);
    struct text joined = {0};
    EACH (i, signals)
        text_add(&joined, "%s%s", i ? "," : "", signals[i]);
    if (signals)
        imply(in, "${attr.os.signals}", "set_contains", text_finish(&joined, r->atoms));
}

LIST(struct nomad_constraint) add_implicit_constraints(struct reader *r, const struct doc *group,
                                                       LIST(struct nomad_constraint) own)
{
    static const char *const plugins[] = {"bridge", "firewall", "host-local", "loopback",
                                          "portmap"};
    struct implying in = {r, own, list_begin(r->atoms)};
    list_add_all(r->atoms, own);
    EACH_ITEM (task, r, group, "Tasks") {
        const struct doc *vault = field_map(r, task, "Vault");
        if (vault)
            imply_unless_stated(&in, version_of(r, "vault", vault), ">= 0.6.1");
        EACH_ITEM (secret, r, task, "Secrets") {
            const char *provider = field_text_or(r, secret, "Provider", "");
            imply(&in, atom_format(r->atoms, "${attr.plugins.secrets.%s.version}", provider),
                  "is_set", "");
        }
        if (field_first(r, task, "Identities", DOC_LIST))
            imply(&in, "${attr.nomad.version}", "semver", ">= 1.7.0-a");
    }
    imply_by_signals(&in, group);
    imply_by_services(&in, group);
    EACH_ITEM (task, r, group, "Tasks")
        imply_by_services(&in, task);
    EACH_ITEM (network, r, group, "Networks")
        for (size_t i = 0;
             text_is(field_view(r, network, "Mode"), "bridge") && i < COUNT_OF(plugins); i++)
            imply_unless_stated(&in,
                                atom_format(r->atoms, "${attr.plugins.cni.version.%s}", plugins[i]),
                                ">= 0.4.0");
    return list_end(r->atoms, in.begin);
}
