/* Filter: the task must tolerate every hard taint of the node. Each distinct list of taints is
 * checked only once, however many nodes have it. */
#include "sched/plugins/plugins.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Kubernetes compares only integers that have no plus sign and no leading zero. */
static bool parse_decimal(const char *text, long long *out)
{
    const char *digits = text + (*text == '-');
    if (!*digits || digits[strspn(digits, "0123456789")] || (*digits == '0' && text[1]))
        return false;
    errno = 0;
    *out = strtoll(text, NULL, 10);
    return !errno;
}

static bool tolerates_value(const struct toleration *toleration, const char *value)
{
    if (!toleration->comparison)
        return !toleration->value || toleration->value == value;
    long long own, bound;
    return parse_decimal(value, &own) && parse_decimal(toleration->value, &bound) &&
           (toleration->comparison > 0 ? own > bound : own < bound);
}

/* Returns whether one of the tolerations with this key, which may be NULL, tolerates the taint. */
static bool is_tolerated_by_key(const struct taint *taint, LIST(struct toleration) tolerations,
                                const char *key)
{
    for (size_t i = list_find(tolerations, key); i < list_count(tolerations); i++) {
        const struct toleration *t = tolerations[i];
        if (t->key == key && tolerates_value(t, taint->value) &&
            (!t->effect || t->effect == taint->effect))
            return true;
    }
    return false;
}

bool taint_is_tolerated(const struct taint *taint, LIST(struct toleration) tolerations)
{
    return is_tolerated_by_key(taint, tolerations, taint->key) ||
           is_tolerated_by_key(taint, tolerations, NULL);
}

const struct taint *taint_first_untolerated(LIST(struct taint) taints,
                                            LIST(struct toleration) tolerations)
{
    EACH (i, taints)
        if (!taints[i]->soft && !taint_is_tolerated(taints[i], tolerations))
            return taints[i];
    return NULL;
}

static bool has_untolerated(const void *taints, const void *tolerations)
{
    return taint_first_untolerated(taints, tolerations) != NULL;
}

matcher taint_matcher(struct atoms *atoms, const char *key, LIST(struct toleration) tolerations)
{
    return matcher_of(atoms, require_test(atoms, key, TEST_NOT_ANY, has_untolerated, tolerations));
}

static void prepare(struct preparation *p)
{
    matcher tolerated = taint_matcher(&p->cluster->atoms, p->config->settings, p->clause);
    add_matcher_filter(p, tolerated,
                       (struct filter){.reason = p->config->reason, .subject = p->clause});
}

const struct plugin taint_plugin = {prepare};
