/* Matches a name against every job and group, and then against the allocations' IDs. */
#include "nomad/whatif/lookup.h"

#include "base/util/suggestion.h"

#include <ctype.h>

struct search {
    const char *name, *namespace; /* `name` is without its index and node */
    struct alloc_ref best;
    int closeness;
    const char *ambiguous_with; /* another key that matches as well as the best */
    struct suggestion nearest;
};

/* Compares the name with one key. A name that includes the namespace matches best, then a key in
 * the current namespace, then a key in any other. */
static void match_name(struct search *s, const char *key, struct job_record *record,
                       struct nomad_group *group)
{
    const char *short_name = strchr(key, '/') + 1,
               *current_namespace = s->namespace ? s->namespace : "default";
    bool is_in_namespace =
        text_begins(key, current_namespace) && key + strlen(current_namespace) + 1 == short_name;
    int closeness = text_is(key, s->name)           ? 3
                    : !text_is(short_name, s->name) ? 0
                    : is_in_namespace               ? 2
                                                    : !s->namespace;
    suggestion_consider(&s->nearest, strchr(s->name, '/') ? key : short_name);
    if (closeness > s->closeness) {
        s->best.job_record = record;
        s->best.group = group;
        s->closeness = closeness;
        s->ambiguous_with = NULL;
    } else if (closeness && closeness == s->closeness) {
        s->ambiguous_with = key;
    }
}

static stow_status find_by_id(struct nomad *nomad, const char *name, struct alloc_ref *out,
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
    const struct nomad_job *job = found->job_record->job;
    *out = (struct alloc_ref){found->job_record, job_group(job, found->group_name), found->index,
                              job && job_is_system(job) ? found->node : NO_NODE};
    if (job && job->group_count && !out->group)
        return error_set(err, STOW_ENOENT, "%s no longer has the group %s", job->key,
                         found->group_name);
    return STOW_OK;
}

/* Removes "[index]" and "@node" from the name, and stores them in `s->best`. */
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
                         struct alloc_ref *out, stow_error *err)
{
    struct search s = {name, namespace, {.index = -1, .node = NO_NODE}, .nearest.typed = name};
    TRY(parse(nomad, &s, err));
    EACH_IN (i, &nomad->job_records) {
        struct job_record *record = nomad->job_records.at[i];
        match_name(&s, record->key, record, NULL);
        for (size_t g = 0; record->job && g < record->job->group_count; g++)
            match_name(&s, record->job->groups[g].key, record, &record->job->groups[g]);
        for (size_t a = 0; !s.best.job_record && !(record->job && record->job->group_count) &&
                           a < record->allocs.count;
             a++)
            match_name(
                &s,
                atom_format(nomad->atoms, "%s.%s", record->key, record->allocs.at[a]->group_name),
                record, NULL);
    }
    *out = s.best;
    if (s.ambiguous_with)
        return error_set(err, STOW_EINVAL, "%s may mean %s or %s; name its namespace", name,
                         out->group ? out->group->key : out->job_record->key, s.ambiguous_with);
    if (!out->job_record)
        TRY(find_by_id(nomad, name, out, err));
    if (!out->job_record)
        return error_set(
            err, STOW_ENOENT, "there is no job, group or allocation %s%s", name,
            s.nearest.best ? atom_format(nomad->atoms, "; did you mean %s?", s.nearest.best) : "");
    if (!out->job_record->job || !out->job_record->job->group_count)
        return error_set(
            err, STOW_ENOENT,
            "the input lacks what the job %s asks for; add the output of: nomad job inspect",
            out->job_record->key);
    return STOW_OK;
}
