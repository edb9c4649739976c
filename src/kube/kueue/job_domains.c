/* Implements job_domains.h. */
#include "kube/kueue/job_domains.h"

#include "kube/kueue/domains.h"

static const struct kueue_job *job_of(const struct kueue *kueue, const struct pod *pod)
{
    for (size_t i = 0; kueue && i < kueue->jobs.count; i++)
        EACH_OF (const struct kueue_set, set, kueue->jobs.at[i]->sets.at,
                 kueue->jobs.at[i]->sets.count)
            EACH_IN (p, &set->pods)
                if (set->pods.at[p] == pod)
                    return kueue->jobs.at[i];
    return NULL;
}

void kueue_list_job_pods(const struct kueue *kueue, const struct pod *pod, struct pod_list *out)
{
    const struct kueue_job *job = job_of(kueue, pod);
    for (size_t i = 0; job && i < job->sets.count; i++)
        EACH_OF (struct pod *, member, job->sets.at[i].pods.at, job->sets.at[i].pods.count)
            if (!(*member)->node)
                must_push(out, *member);
}

static void add_pods(struct map *pods, const struct kueue_set *set)
{
    EACH_IN (i, &set->pods)
        must_have_memory(map_put(pods, set->pods.at[i], set->pods.at[i]));
}

/* Returns how many of the set's pods must stay together. */
static int64_t confined_size(const struct kueue_set *set)
{
    const struct kueue_topology_request *asked = set->topology;
    return asked && (asked->mode == KUEUE_REQUIRED || asked->slice_level) ? set->size : 0;
}

static const struct kueue_set *largest_set(const struct kueue *kueue, const struct kueue_job *job)
{
    const struct kueue_set *largest = NULL;
    EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count)
        if (domains_are_needed(job->queue, set) && domains_topology_of(kueue, set) &&
            (!largest || confined_size(set) > confined_size(largest) ||
             (!confined_size(largest) && set->size > largest->size)))
            largest = set;
    return largest;
}

struct kueue_domain_request kueue_domain_request_of(const struct kueue *kueue,
                                                    const struct pod *pod)
{
    static const struct kueue_topology_request unconstrained;
    const struct kueue_job *job = job_of(kueue, pod);
    const struct kueue_set *largest =
        job && job->lacks_nodes && !job->is_admitted ? largest_set(kueue, job) : NULL;
    if (!largest)
        return (struct kueue_domain_request){0};
    const struct kueue_topology *topology = domains_topology_of(kueue, largest);
    LIST(char) levels = topology->levels;
    const struct kueue_topology_request *asked =
        largest->topology ? largest->topology : &unconstrained;
    /* Kueue uses only the nodes that are in its tree, so each pod is at least a slice of its own.
     */
    struct kueue_domain_request request = {
        ATOM(kueue->kube->atoms, struct domain_layout, levels),
        asked->mode == KUEUE_REQUIRED ? domains_tier_of(topology, asked->level) : ROOT_TIER,
        (int64_t)list_count(levels), 1};
    if (asked->slice_size > 0 && list_has(levels, asked->slice_level)) {
        request.slice_tier = domains_tier_of(topology, asked->slice_level);
        request.slice_size = (size_t)asked->slice_size;
    }
    add_pods(&request.sliced, largest);
    EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count)
        if (set == largest ||
            (asked->group && set->topology && set->topology->group == asked->group))
            add_pods(&request.confined, set);
    return request;
}

void kueue_domain_request_free(struct kueue_domain_request *request)
{
    map_free(&request->confined);
    map_free(&request->sliced);
}
