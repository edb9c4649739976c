/* The depth-first search of device_search.h. It recurses once for each request and each pick. */
#include "sched/plugins/device_search.h"

static bool solve_request(struct device_search *s, uint32_t index);
static bool solve_option(struct device_search *s, struct search_position at);

static bool has_ended(struct device_search *s)
{
    if (s->steps > MAX_DEVICE_SEARCH_STEPS && !s->failure.cause)
        s->failure.cause = DEVICE_SEARCH_LIMIT;
    return s->failure.cause || s->needs_backtracking;
}

/* Makes (+1) or undoes (-1) a pick. */
static void account(struct device_search *s, struct device_pick pick, int sign)
{
    const struct search_request *request = pick.request;
    const struct candidate *candidate = pick.candidate;
    struct search_device *device = &s->devices[candidate->device];
    device->picks -= sign < 0;
    for (uint32_t i = 0, count = candidate_draw_count(s, candidate); i < count; i++)
        s->supplies[candidate->draws[i].supply].free -= (wide)sign * candidate->draws[i].amount;
    device->picks += sign > 0;
    EACH_BIT (i, request->options[request->chosen].constraints) {
        struct search_constraint *constraint = &request->constraints[i];
        constraint->picks += (uint32_t)sign;
        constraint->picks_of[constraint->value_of[candidate->device]] += (uint32_t)sign;
    }
    s->picks_of_claim[request->claim] += sign;
    s->pick_count += (uint32_t)sign;
}

/* Picks the candidate at `at.from`, and solves the rest. Undoes the pick if that fails. */
static bool try_candidate(struct device_search *s, struct search_position at)
{
    const struct search_request *request = &s->requests[at.request];
    const struct search_option *option = &request->options[request->chosen];
    struct device_pick pick = {request, &option->candidates[at.from]};
    struct search_device *device = &s->devices[pick.candidate->device];
    uint32_t last_claim = device->last_claim;
    if (s->pick_count == MAX_TASK_DEVICES) {
        s->failure.cause = DEVICE_SEARCH_LIMIT;
        return false;
    }
    s->picks[s->pick_count] = pick;
    device->last_claim = request->claim + 1;
    account(s, pick, 1);
    at.from += !candidate_repeats(s, option, pick.candidate);
    at.missing--;
    if (solve_option(s, at))
        return true;
    account(s, pick, -1);
    device->last_claim = last_claim;
    s->needs_backtracking = !s->backtracks;
    return false;
}

static bool pick_next_of_all(struct device_search *s, struct search_position at)
{
    const struct search_request *request = &s->requests[at.request];
    const struct search_option *option = &request->options[request->chosen];
    const struct candidate *candidate = &option->candidates[at.from];
    s->steps++;
    if (candidate->kind != CANDIDATE_SUITS || candidate_is_picked(s, request, option, candidate) ||
        !candidate_has_room(s, candidate))
        return false;
    size_t broken = candidate_broken_constraint(request, option, candidate);
    if (broken == MAX_CLAIM_CONSTRAINTS)
        return try_candidate(s, at);
    device_search_stop(s, DEVICE_ALL_BREAKS_CONSTRAINT, request, option, candidate);
    s->failure.constraint = broken;
    return false;
}

static void lift_bans(struct device_search *s, struct search_option *option, uint32_t depth)
{
    s->steps += option->candidate_count;
    EACH_OF (struct candidate, candidate, option->candidates, option->candidate_count)
        if (candidate->banned_at == depth + 1)
            candidate->banned_at = 0;
}

/* A request's picks are in the order of its candidates, so each set of devices is tried once. */
static bool pick_next(struct device_search *s, struct search_position at)
{
    const struct search_request *request = &s->requests[at.request];
    struct search_option *option = &request->options[request->chosen];
    uint32_t depth = s->pick_count;
    bool is_solved = false, has_bans = false;
    for (; at.from < option->candidate_count && !is_solved && !has_ended(s); at.from++) {
        const struct candidate *candidate = &option->candidates[at.from];
        s->steps++;
        if (candidate->kind > CANDIDATE_REFUSED &&
            (candidate->kind == CANDIDATE_INVALID_POOL ||
             !candidate_is_picked(s, request, option, candidate)))
            device_search_stop_at(s, request, option, candidate);
        if (!candidate_can_be_picked(s, request, option, candidate))
            continue;
        is_solved = try_candidate(s, at);
        if (!is_solved && s->backtracks) {
            device_symmetry_ban(s, option, at.from);
            has_bans = true;
        }
    }
    if (has_bans)
        lift_bans(s, option, depth);
    return is_solved;
}

static bool solve_option(struct device_search *s, struct search_position at)
{
    const struct search_request *request = &s->requests[at.request];
    if (!at.missing)
        return solve_request(s, at.request + 1);
    if (s->backtracks && !device_bounds_allow(s, at))
        return false;
    return request->options[request->chosen].def->count == ALL_DEVICES ? pick_next_of_all(s, at)
                                                                       : pick_next(s, at);
}

static bool has_too_few_candidates(const struct search_option *option)
{
    return option->def->may_repeat ? !option->candidate_count
                                   : option->candidate_count < option->wanted;
}

static bool solve_request(struct device_search *s, uint32_t index)
{
    if (index == s->end)
        return true;
    struct search_request *request = &s->requests[index];
    int64_t limit = s->claims[request->claim]->max_devices;
    for (request->chosen = 0; request->chosen < request->option_count && !has_ended(s);
         request->chosen++) {
        const struct search_option *option = &request->options[request->chosen];
        s->steps++;
        if (!option->wanted ||
            (limit && option->wanted > limit - s->picks_of_claim[request->claim]) ||
            (!request->may_stop && has_too_few_candidates(option)))
            continue;
        if (solve_option(s, (struct search_position){index, 0, option->wanted}))
            return true;
    }
    return false;
}

/* Returns whether some request fails for lack of candidates, before anything could stop the search.
 */
static bool is_plainly_short(const struct device_search *s, uint32_t begin)
{
    for (uint32_t i = begin; i < s->end && !s->requests[i].may_stop; i++) {
        bool is_short = true;
        EACH_OF (const struct search_option, option, s->requests[i].options,
                 s->requests[i].option_count)
            is_short &= has_too_few_candidates(option);
        if (is_short)
            return true;
    }
    return false;
}

static bool solve(struct device_search *s, uint32_t begin, uint32_t end)
{
    while (s->pick_count) {
        struct device_pick pick = s->picks[s->pick_count - 1];
        s->devices[pick.candidate->device].last_claim = 0;
        account(s, pick, -1);
    }
    s->end = end;
    s->backtracks = s->needs_backtracking = false;
    if (is_plainly_short(s, begin))
        return false;
    if (solve_request(s, begin))
        return true;
    if (!s->needs_backtracking || s->failure.cause || (!s->bounds && !device_bounds_prepare(s)))
        return false;
    s->backtracks = true;
    s->needs_backtracking = false;
    return device_bounds_allow(s, (struct search_position){begin, 0, -1}) &&
           (s->symmetry || device_symmetry_prepare(s)) && solve_request(s, begin);
}

/* A search that gives up has often tried many ways to meet its first requests, although the last
 * ones fail by themselves. This gives those a second allowance of steps. */
static bool last_requests_fail(struct device_search *s, uint32_t begin, uint32_t end)
{
    for (uint32_t i = begin; i < end; i++)
        if (s->requests[i].may_stop)
            return false;
    s->steps = 0;
    s->failure.cause = DEVICE_CAUSE_NONE;
    for (uint32_t first = end - 1; first > begin; first--)
        if (!solve(s, first, end))
            return !s->failure.cause;
    return false;
}

bool device_search_run(struct device_search *s, uint32_t begin, uint32_t end)
{
    s->steps = 0;
    if (solve(s, begin, end))
        return true;
    if (s->failure.cause == DEVICE_SEARCH_LIMIT && !s->cluster->cache.is_invalid &&
        !last_requests_fail(s, begin, end))
        s->failure.cause = DEVICE_SEARCH_LIMIT;
    return false;
}
