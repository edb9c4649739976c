#include "nomad/whatif/lookup.h"

#include "base/util/nearest.h"

#include <ctype.h>

struct search {
    const char *name, *namespace; /* the name has no index or node */
    struct meaning best;
    int closeness;
    const char *rival; /* as close as the best */
    struct nearest nearest;
};

/* The namespace spelled out counts most, then the one in use, then any. */
static void offer(struct search *s, const char *key, struct roster *roster,
                  struct nomad_group *group)
{
    const char *bare = strchr(key, '/') + 1, *home = s->namespace ? s->namespace : "default";
    bool is_home = text_begins(key, home) && key + strlen(home) + 1 == bare;
    int closeness = text_is(key, s->name)     ? 3
                    : !text_is(bare, s->name) ? 0
                    : is_home                 ? 2
                                              : !s->namespace;
    nearest_offer(&s->nearest, strchr(s->name, '/') ? key : bare);
    if (closeness > s->closeness) {
        s->best.roster = roster;
        s->best.group = group;
        s->closeness = closeness;
        s->rival = NULL;
    } else if (closeness && closeness == s->closeness) {
        s->rival = key;
    }
}

static stow_status find_by_id(struct nomad *nomad, const char *name, struct meaning *out,
                              stow_error *err)
{
    const struct nomad_alloc *found = NULL;
    for (size_t i = 0; strlen(name) >= 4 && i < nomad->allocs.count; i++) {
        if (!text_begins(nomad->allocs.at[i]->id, name))
            continue;
        if (found)
            return error_set(err, STOW_EINVAL, "the IDs of several allocations begin with %s",
                             name);
        found = nomad->allocs.at[i];
    }
    if (!found)
        return STOW_OK;
    const struct nomad_job *job = found->roster->job;
    *out = (struct meaning){found->roster, job_group(job, found->group_name), found->index,
                            job && job_is_per_node(job) ? found->node : NO_NODE};
    if (job && job->group_count && !out->group)
        return error_set(err, STOW_ENOENT, "%s no longer has the group %s", job->key,
                         found->group_name);
    return STOW_OK;
}

/* Takes "[index]" and "@node" off the name. */
static stow_status parse(struct nomad *nomad, struct search *s, stow_error *err)
{
    const char *bracket = strrchr(s->name, '[');
    char *end;
    if (!bracket || !isdigit((unsigned char)bracket[1]))
        return STOW_OK;
    long long index = strtoll(bracket + 1, &end, 10);
    if (*end != ']' || (end[1] && end[1] != '@') || index > INT32_MAX)
        return STOW_OK;
    s->best.index = index;
    s->name = s->nearest.typed =
        atom_format(nomad->atoms, "%.*s", (int)(bracket - s->name), s->name);
    for (node_id node = 0; end[1] && node < nomad->nodes.count; node++)
        if (text_is(nomad_node_name(nomad, node), end + 2))
            s->best.node = node;
    return end[1] && s->best.node == NO_NODE
               ? error_set(err, STOW_ENOENT, "there is no node %s", end + 2)
               : STOW_OK;
}

stow_status nomad_lookup(struct nomad *nomad, const char *name, const char *namespace,
                         struct meaning *out, stow_error *err)
{
    struct search s = {name, namespace, {.index = -1, .node = NO_NODE}, .nearest.typed = name};
    TRY(parse(nomad, &s, err));
    EACH_IN (i, &nomad->rosters) {
        struct roster *roster = nomad->rosters.at[i];
        offer(&s, roster->key, roster, NULL);
        for (size_t g = 0; roster->job && g < roster->job->group_count; g++)
            offer(&s, roster->job->groups[g].key, roster, &roster->job->groups[g]);
        for (size_t a = 0; !s.best.roster && !(roster->job && roster->job->group_count) &&
                           a < roster->allocs.count;
             a++)
            offer(&s,
                  atom_format(nomad->atoms, "%s.%s", roster->key, roster->allocs.at[a]->group_name),
                  roster, NULL);
    }
    *out = s.best;
    if (s.rival)
        return error_set(err, STOW_EINVAL, "%s may mean %s or %s; name its namespace", name,
                         out->group ? out->group->key : out->roster->key, s.rival);
    if (!out->roster)
        TRY(find_by_id(nomad, name, out, err));
    if (!out->roster)
        return error_set(
            err, STOW_ENOENT, "there is no job, group or allocation %s%s", name,
            s.nearest.best ? atom_format(nomad->atoms, "; did you mean %s?", s.nearest.best) : "");
    if (!out->roster->job || !out->roster->job->group_count)
        return error_set(
            err, STOW_ENOENT,
            "the input lacks what the job %s asks for; add the output of: nomad job inspect",
            out->roster->key);
    return STOW_OK;
}
