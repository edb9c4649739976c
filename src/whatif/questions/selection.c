/* Implements selection.h, by matching each value against the names that the frontend lists. */
#include "whatif/questions/selection.h"

#include "base/util/suggestion.h"
#include "whatif/questions/simulation.h"

bool selection_has_task(struct simulation *sim, task_id task)
{
    if (!sim->selection.is_given)
        return true;
    const struct workload_id *workload = sim->ops->workloads->member_of(sim, task).workload;
    return workload && selection_has(&sim->selection, workload->name);
}

/* Returns the namespace that the value names as kubectl would, or NULL. */
static const char *namespace_in(const char *value)
{
    return text_begins(value, "ns/") || text_begins(value, "namespace/") ? strchr(value, '/') + 1
                                                                         : NULL;
}

static bool matches(const char *value, const struct workload_name *workload)
{
    const char *namespace = namespace_in(value);
    if (namespace)
        return text_begins(workload->name, namespace) && workload->name[strlen(namespace)] == '/';
    if (text_is(value, "proposal"))
        return workload->is_proposed;
    return text_is(workload->name, value) || text_is(workload->parent, value);
}

static stow_status fail_as_unmatched(struct simulation *sim, const char *value,
                                     const struct workload_names *all, stow_error *err)
{
    struct suggestion suggestion = {.typed = value};
    EACH_OF (const struct workload_name, workload, all->at, all->count) {
        const char *name = workload->name;
        suggestion_consider(&suggestion, name);
        if (workload->parent)
            suggestion_consider(&suggestion, workload->parent);
        suggestion_consider(&suggestion,
                            atom_format(sim->atoms, "ns/%.*s", (int)strcspn(name, "/"), name));
    }
    if (suggestion.best)
        return error_set(err, STOW_EINVAL, "--only \"%s\" names no workload; did you mean %s?",
                         value, suggestion.best);
    return error_set(err, STOW_EINVAL,
                     "--only \"%s\" names no workload; give proposal, ns/NAMESPACE or "
                     "NAMESPACE/WORKLOAD",
                     value);
}

static stow_status select_matches(struct simulation *sim, const char *value,
                                  const struct workload_names *all, stow_error *err)
{
    /* A proposal need not have any workload. */
    bool is_known = text_is(value, "proposal");
    if (is_known && !sim->has_proposals)
        return error_set(err, STOW_EINVAL, "--only proposal needs a proposal; give it with -f");
    EACH_OF (const struct workload_name, workload, all->at, all->count) {
        if (!matches(value, workload))
            continue;
        must_slot(&sim->selection.names, workload->name);
        is_known = true;
    }
    return is_known ? STOW_OK : fail_as_unmatched(sim, value, all, err);
}

stow_status selection_read(struct simulation *sim, const char *const *values, size_t count,
                           stow_error *err)
{
    if (!count && !(sim->requires_availability && sim->has_proposals))
        return STOW_OK;
    struct workload_names all = {0};
    stow_status status = STOW_OK;
    sim->selection.is_given = count;
    sim->ops->workloads->list_names(sim, &all);
    if (!count)
        status = select_matches(sim, "proposal", &all, err);
    for (size_t i = 0; status == STOW_OK && i < count; i++)
        status = select_matches(sim, values[i], &all, err);
    vec_free(&all);
    return status;
}
