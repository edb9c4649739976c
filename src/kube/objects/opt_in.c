/* The heuristics that recognize opt-ins, and the keys of well-known sidecar injectors. */
#include "kube/objects/opt_in.h"

#include "base/util/text.h"

#define ON "true True enabled enable yes on ingress required"
#define OFF "false False disabled disable no off"

static bool has_any(const char *key, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(key, words[i]))
            return true;
    return false;
}

/* Returns whether the value names something to inject, such as a collector or a template. Vault's
 * keys for its secrets are left out: they differ for each workload, and do not affect
 * scheduling. */
static bool names_what_to_inject(const char *key, const char *value)
{
    enum {
        LONGEST_NAME = 128
    };
    size_t length = strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-.,/");
    return strstr(key, "inject") && !strstr(key, "agent-inject-") && length &&
           length <= LONGEST_NAME && !value[length];
}

bool opt_in_may_be(const char *key, const char *value)
{
    static const char *const sizes[] = {"cpu", "CPU", "mem", "Mem", "ephemeral"};
    millis amount;
    return text_is_one_of(value, ON " " OFF) || names_what_to_inject(key, value) ||
           (has_any(key, sizes, COUNT_OF(sizes)) && quantity_parse(value, &amount) == STOW_OK);
}

/* Returns the last two parts of a name: "istio.io" for "namespace.sidecar-injector.istio.io". */
static const char *domain_of(const char *name)
{
    const char *start = name + strlen(name);
    for (int dots = 0; start > name && (dots += start[-1] == '.') < 2;)
        start--;
    return start;
}

bool webhooks_mention(LIST(struct webhook) webhooks, const char *words)
{
    EACH (w, webhooks)
        EACH (i, webhooks[w]->conditions)
            if (strstr(webhooks[w]->conditions[i], words))
                return true;
    return false;
}

/* Returns whether the key is known to change only a pod's environment, tokens or probes. */
static bool only_sets_variables(const char *key)
{
    return text_begins(key, "eks.amazonaws.com/") ||
           text_is(key, "sidecar.istio.io/rewriteAppHTTPProbers");
}

bool opt_in_is_for(const struct label *label, LIST(struct webhook) webhooks)
{
    static const char *const words[] = {"inject", "sidecar", "proxy", "mesh", "mutat", "admission"};
    if (*label->key && webhooks_mention(webhooks, label->key))
        return true;
    if (!*label->key || !opt_in_may_be(label->key, label->value) || only_sets_variables(label->key))
        return false;
    EACH (i, webhooks)
        if (strstr(label->key, domain_of(webhooks[i]->name)))
            return true;
    return has_any(label->key, words, COUNT_OF(words)) || opt_in_asks_for_sidecar(label);
}

bool opt_in_is_off(const struct label *label)
{
    return text_is_one_of(label->value, OFF);
}

static bool is_of_known_injector(const char *key)
{
    return text_is_one_of(key, "istio-injection sidecar.istio.io/inject linkerd.io/inject "
                               "kuma.io/sidecar-injection consul.hashicorp.com/connect-inject "
                               "vault.hashicorp.com/agent-inject dapr.io/enabled "
                               "appmesh.k8s.aws/sidecarInjectorWebhook gke-gcsfuse/volumes "
                               "sidecar.opentelemetry.io/inject");
}

bool opt_in_asks_for_sidecar(const struct label *label)
{
    return text_is(label->key, "istio.io/rev") ||
           (is_of_known_injector(label->key) && !opt_in_is_off(label));
}

bool opt_in_declines_sidecar(const struct label *label)
{
    return is_of_known_injector(label->key) && opt_in_is_off(label);
}
