/* The condition and the wording of each doubt. */
#include "nomad/scheduler/doubts.h"

#include "base/util/regex.h"
#include "nomad/objects/load.h"
#include "nomad/scheduler/feasibility.h"
#include "nomad/scheduler/obstacles.h"

#define GIVE_A_SNAPSHOT "give a snapshot (" NOMAD_HOW_TO_SAVE ")"
#define ADD_ALLOCS                                                                                 \
    "; add the output of: nomad operator api '/v1/allocations?resources=true&namespace=*'"

static const char no_nodes[] = "the input holds no nodes; " GIVE_A_SNAPSHOT;
static const char unlisted_nodes[] =
    "allocations run on nodes that the input lacks; " GIVE_A_SNAPSHOT;
static const char no_resources[] = "some nodes are listed without their resources; " GIVE_A_SNAPSHOT
                                   ", or /v1/nodes?resources=true";
static const char no_sizes[] =
    "some allocations are listed without their resources; " GIVE_A_SNAPSHOT
    ", or /v1/allocations?resources=true&namespace=*";

static const char *first_attribute(LIST(struct nomad_constraint) criteria, const char *found)
{
    for (size_t i = 0; !found && i < list_count(criteria); i++)
        found = operand_is_attribute(criteria[i]->left)    ? criteria[i]->left
                : operand_is_attribute(criteria[i]->right) ? criteria[i]->right
                                                           : NULL;
    return found;
}

static const char *attribute_read_by(const struct nomad_group *group)
{
    const char *found = first_attribute(group->job->constraints, NULL);
    found = first_attribute(group->affinities, first_attribute(group->constraints, found));
    EACH (i, group->spreads)
        found = !found && operand_is_attribute(group->spreads[i]->attribute)
                    ? group->spreads[i]->attribute
                    : found;
    return found;
}

static bool lacks_attributes(const struct node_traits *traits, const struct nomad_group *group)
{
    (void)group;
    return traits->lacks_attributes;
}

static bool lacks_hardware(const struct node_traits *traits, const struct nomad_group *group)
{
    (void)group;
    return traits->lacks_hardware;
}

static bool has_dynamic_volume(const struct node_traits *traits, const struct nomad_group *group)
{
    EACH (i, traits->volumes) {
        const struct host_volume *volume = traits->volumes[i];
        EACH (j, group->volumes)
            if (volume->is_dynamic && volume->name == group->volumes[j]->name)
                return true;
        EACH (j, group->volumes_per_alloc)
            if (volume->is_dynamic && text_begins(volume->name, group->volumes_per_alloc[j]->name))
                return true;
    }
    return false;
}

/* Returns whether the test holds for any node that the group could use, or for any node at all if
 * `group` is NULL. */
static bool any_node(const struct nomad *nomad, const struct nomad_group *group,
                     bool (*test)(const struct node_traits *, const struct nomad_group *))
{
    EACH_IN (i, &nomad->nodes)
        if (test(&nomad->nodes.at[i]->traits, group) &&
            (!group || node_is_candidate(&nomad->nodes.at[i]->traits, group->job)))
            return true;
    return false;
}

/* Records a doubt if it applies. Returns true if it applies and the user has not accepted it with
 * --assume. */
static bool doubt_if(struct nomad *nomad, enum assumption assumption, const char *object,
                     bool applies, const char *reason)
{
    return applies && notes_doubt(&nomad->notes, nomad->atoms, assumption,
                                  atom_text(nomad->atoms, object), atom_text(nomad->atoms, reason));
}

/* Records a doubt that no --assume can accept. */
static bool unassumable_doubt_if(struct nomad *nomad, const char *object, bool applies,
                                 const char *reason)
{
    return doubt_if(nomad, NOT_ASSUMABLE, object, applies, reason);
}

static const char *first_unsupported_pattern(LIST(struct nomad_constraint) constraints,
                                             const char *found)
{
    for (size_t i = 0; !found && i < list_count(constraints); i++)
        if (constraints[i]->comparison == COMPARE_PATTERN && regex_check(constraints[i]->right))
            found = constraints[i]->right;
    return found;
}

/* A job in the cluster's state may have a pattern that Nomad accepted and we cannot compile. */
static bool doubt_patterns(struct nomad *nomad, const struct nomad_group *group)
{
    const char *pattern = first_unsupported_pattern(group->job->constraints, NULL);
    pattern = first_unsupported_pattern(group->constraints, pattern);
    EACH (i, group->devices)
        pattern = first_unsupported_pattern(group->devices[i]->constraints, pattern);
    return pattern &&
           unassumable_doubt_if(
               nomad, group->key, true,
               atom_format(
                   nomad->atoms,
                   "stowplan does not support the regular expression \"%.80s\" in its constraints",
                   pattern));
}

bool doubts_note_success(struct nomad *nomad, const struct nomad_group *group)
{
    const char *key = group->key,
               *attribute = nomad->has_nodes_without_attributes ? attribute_read_by(group) : NULL;
    bool is_unsure = attribute && any_node(nomad, group, lacks_attributes);
    if (is_unsure)
        unassumable_doubt_if(
            nomad, key, true,
            atom_format(nomad->atoms,
                        "it reads %s, but a node list has no attributes or meta; " GIVE_A_SNAPSHOT
                        ", or each /v1/node/ID",
                        attribute));
    is_unsure |= doubt_patterns(nomad, group);
    is_unsure |= unassumable_doubt_if(nomad, key, group->doubt, group->doubt);
    is_unsure |= unassumable_doubt_if(nomad, key, nomad->allocs_without_size, no_sizes);
    is_unsure |= doubt_if(nomad, ASSUME_UNLISTED, key,
                          job_is_system(group->job) && nomad->allocs_without_node, unlisted_nodes);
    is_unsure |= doubt_if(nomad, ASSUME_VOLUMES, key, group->has_csi_volume,
                          "it mounts a CSI volume, and those are not modelled");
    is_unsure |= doubt_if(
        nomad, ASSUME_VOLUMES, key,
        (group->volumes || group->volumes_per_alloc) && any_node(nomad, group, has_dynamic_volume),
        "it mounts a dynamic host volume, whose state and claims the input lacks");
    return unassumable_doubt_if(nomad, key,
                                job_is_system(group->job) && any_node(nomad, group, lacks_hardware),
                                no_resources) ||
           is_unsure;
}

static bool runs_unknown_version(const struct nomad *nomad, const struct nomad_group *group)
{
    const struct job_record *record = map_get(&nomad->job_record_by_key, group->job->key);
    for (size_t i = 0; record->is_proposed && i < record->allocs.count; i++) {
        const struct nomad_alloc *alloc = record->allocs.at[i];
        if (!alloc->group && alloc->group_name == group->name && alloc->status == CLIENT_ACTIVE)
            return true;
    }
    return false;
}

bool doubts_note_failure(struct nomad *nomad, const struct nomad_group *group)
{
    const char *key = group->key;
    bool reads_meta = false;
    EACH (i, group->ports)
        reads_meta |= operand_is_attribute(group->ports[i]->network);
    return unassumable_doubt_if(nomad, key, !nomad->shows_nodes, no_nodes) ||
           doubt_patterns(nomad, group) ||
           unassumable_doubt_if(nomad, key, any_node(nomad, group, lacks_hardware), no_resources) ||
           unassumable_doubt_if(nomad, key, reads_meta && any_node(nomad, group, lacks_attributes),
                                "its host network is named by meta, which a list of nodes "
                                "lacks; " GIVE_A_SNAPSHOT) ||
           unassumable_doubt_if(
               nomad, key,
               nomad->allocs_without_priority && nomad->config.preempts[group->job->type],
               "it may preempt, but a list of allocations lacks their priorities; add "
               "/v1/jobs?namespace=*") ||
           unassumable_doubt_if(
               nomad, key,
               !nomad->config.is_given && !nomad->config.preempts[group->job->type] &&
                   nomad->has_preempted[group->job->type],
               "jobs of its type have preempted; add the output of: nomad operator scheduler "
               "get-config -json") ||
           doubt_if(nomad, ASSUME_UNLISTED, key,
                    !job_is_system(group->job) && nomad->allocs_without_node, unlisted_nodes) ||
           unassumable_doubt_if(
               nomad, key, runs_unknown_version(nomad, group),
               "its allocations might be updated in place, but the input lacks the job that "
               "they run; add the output of: nomad job inspect");
}

void doubts_note_queued(struct nomad *nomad, const struct nomad_job *job)
{
    doubt_if(nomad, ASSUME_UNLISTED, job->key, true,
             "it has queued allocations, but a list of jobs lacks what they ask for; add the "
             "output of: nomad job inspect");
}

void doubts_note_placement(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    const char *key = alloc->group->key;
    if (alloc->obstacle)
        doubt_if(nomad, alloc->obstacle->assumption, key, true, alloc->obstacle->reason);
    doubt_if(nomad, ASSUME_STOWPLAN, key, alloc->needs_our_preemption,
             "it is placed by a preemption that Nomad would not make");
    doubt_if(nomad, ASSUME_STOWPLAN, key, alloc->nomad_may_overfill,
             "Nomad overlooks the job's own allocations when it preempts, and may keep choosing a "
             "node that is then too full");
}

void doubts_note_allocs(struct nomad *nomad)
{
    doubt_if(nomad, ASSUME_UNLISTED, "Allocs", nomad->shows_nodes && !nomad->shows_allocs,
             "the input has nodes, but lists no allocations" ADD_ALLOCS);
    for (size_t i = 0;
         nomad->shows_allocs && !nomad->shows_all_allocs && i < nomad->job_records.count; i++) {
        const struct job_record *record = nomad->job_records.at[i];
        doubt_if(nomad, ASSUME_UNLISTED, record->key,
                 record->stored && record->stored->running && !record->allocs.count,
                 "it runs, but the input lacks its allocations" ADD_ALLOCS);
    }
}

void doubts_note_usage(struct nomad *nomad)
{
    unassumable_doubt_if(nomad, "Nodes", !nomad->shows_nodes, no_nodes);
    unassumable_doubt_if(nomad, "Nodes", any_node(nomad, NULL, lacks_hardware), no_resources);
    unassumable_doubt_if(nomad, "Allocs", nomad->allocs_without_size, no_sizes);
}
