/* Explains a failed search by solving parts of it: each request alone, each claim alone with fewer
 * constraints, and then more and more requests together. */
#include "sched/plugins/device_search.h"

/* Returns whether some requests surely fail, with only the constraints in `kept`. */
static bool fails(struct device_search *s, uint32_t begin, uint32_t end, uint64_t kept)
{
    device_search_run(s, 0, 0); /* undoes the last solution under its own constraints */
    EACH_OF (struct search_request, request, s->requests + begin, end - begin)
        EACH_OF (struct search_option, option, request->options, request->option_count)
            option->constraints = option->def->constraints & kept;
    bool has_failed = !device_search_run(s, begin, end) && !s->failure.cause;
    s->failure.cause = DEVICE_CAUSE_NONE;
    return has_failed;
}

static struct device_failure too_few(const struct device_search *s,
                                     const struct search_request *request)
{
    const struct search_option *option = &request->options[0];
    int64_t available = 0;
    EACH_OF (const struct candidate, candidate, option->candidates, option->candidate_count)
        available += candidate->kind == CANDIDATE_SUITS && candidate_has_room(s, candidate);
    return (struct device_failure){DEVICE_TOO_FEW,
                                   s->node,
                                   request->claim,
                                   request->index,
                                   .wanted = option->wanted ? option->wanted : 1,
                                   .selected = option->selected,
                                   .tolerated = option->tolerated,
                                   .available = available};
}

/* Returns a constraint without which the claim could be met, or else the first at which it fails as
 * they are added one by one. */
static size_t constraint_to_blame(struct device_search *s, uint32_t begin, uint32_t end)
{
    size_t count = list_count(s->claims[s->requests[begin].claim]->constraints), blamed = 0;
    for (size_t i = 0; i < count; i++)
        if (!fails(s, begin, end, ~BIT(i)))
            return i;
    while (blamed + 1 < count && !fails(s, begin, end, bits_first(blamed + 1)))
        blamed++;
    return blamed;
}

static struct device_failure find_cause(struct device_search *s)
{
    for (uint32_t i = 0; i < s->request_count; i++)
        if (fails(s, i, i + 1, 0))
            return too_few(s, &s->requests[i]);
    for (uint32_t begin = 0, end = 0; begin < s->request_count; begin = end) {
        while (end < s->request_count && s->requests[end].claim == s->requests[begin].claim)
            end++;
        if (fails(s, begin, end, UINT64_MAX) && !fails(s, begin, end, 0))
            return (struct device_failure){DEVICE_CONSTRAINT, s->node, s->requests[begin].claim,
                                           .constraint = constraint_to_blame(s, begin, end)};
    }
    uint32_t last = 0;
    while (last + 1 < s->request_count && !fails(s, 0, last + 1, UINT64_MAX))
        last++;
    return (struct device_failure){DEVICE_CONFLICT, s->node, s->requests[last].claim,
                                   s->requests[last].index};
}

void device_search_explain(struct device_search *s)
{
    struct device_failure failure = find_cause(s);
    s->failure = failure;
}
