#include "kube/informer/leader_election.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"

#include <math.h>

enum {
    BLIND_SECONDS = 60, /* a leader that cannot follow the cluster for this long makes way */
    ASK_SECONDS = 10,
};

/* With no lease to wait for, this is the time that a killed predecessor's binds get to land. */
static const double settling_seconds = 0.5;
/* A watch shows its progress only by events. If none comes in this time, we list the pods;
 * later if no pod is waiting. */
static const double catching_up_seconds = 0.3, idle_seconds = 2;

static struct loop *loop_of(const struct lead *lead)
{
    return lead->channel.client->loop;
}

void leader_election_open(struct lead *lead, struct client *client, struct informers *informers,
                          const struct lease_settings *election)
{
    *lead = (struct lead){.informers = informers, .uses_lease = election != NULL};
    channel_open(&lead->channel, client, 1);
    if (election)
        lease_open(&lead->lease, client, *election);
    else
        lead->next_at = client->loop->now + settling_seconds;
}

void leader_election_close(struct lead *lead)
{
    channel_close(&lead->channel);
    lease_close(&lead->lease);
}

static void on_answer(void *context, const struct reply *reply)
{
    struct lead *lead = context;
    if (lead->state != LEADER_READING_VERSION)
        return;
    lead->target_version =
        reply_is_ok(reply) ? reflector_version_of_list(reply->body, reply->length) : 0;
    lead->next_at = loop_of(lead)->now + catching_up_seconds;
    if (lead->target_version)
        lead->state = LEADER_CATCHING_UP;
    else
        LOG(LEVEL_WARNING, "cannot catch up to lead", "error", reply_describe(reply).text);
}

static void ask(struct lead *lead)
{
    struct text path = {0};
    path_of_kind(&path, KIND_POD);
    text_add(&path, "?limit=1");
    channel_send(&lead->channel, &(struct request){.path = path.at,
                                                   .timeout_seconds = ASK_SECONDS,
                                                   .on_reply = on_answer,
                                                   .context = lead});
    vec_free(&path);
}

static void begin_to_lead(struct lead *lead)
{
    lead->state = LEADER_LEADING;
    LOG(LEVEL_INFO, "leading", "identity", lead->uses_lease ? lead->lease.identity : NULL);
}

static void advance(struct lead *lead, bool has_work)
{
    struct reflector *pods = &lead->informers->reflectors[KIND_POD];
    if (lead->state == LEADER_STANDBY && !lead->lease.had_other_holder) {
        if (loop_is_due(loop_of(lead), lead->next_at))
            begin_to_lead(lead);
    } else if (lead->state <= LEADER_READING_VERSION) {
        lead->state = LEADER_READING_VERSION;
        if (channel_has_free_slot(&lead->channel) && loop_is_due(loop_of(lead), lead->next_at))
            ask(lead);
    } else if (lead->state == LEADER_CATCHING_UP && pods->is_synced) {
        if (pods->version >= lead->target_version)
            begin_to_lead(lead);
        else if (loop_is_due(loop_of(lead), lead->next_at + (has_work ? 0 : idle_seconds)))
            reflector_relist(pods);
    }
}

void leader_election_step(struct lead *lead, bool campaigns, bool has_work)
{
    struct loop *loop = loop_of(lead);
    channel_step(&lead->channel);
    /* A long list of pods is no blindness, as long as its pages come. */
    double sighted_at = lead->informers->synced_at;
    if (lead->state != LEADER_STANDBY)
        sighted_at = fmax(sighted_at, lead->informers->reflectors[KIND_POD].last_page_at);
    if (lead->uses_lease)
        lease_step(&lead->lease, campaigns && loop->now - sighted_at < BLIND_SECONDS);
    lead->send_until = lead->uses_lease ? lead->lease.held_until : INFINITY;
    lead->takeover_at = lead->uses_lease ? lead->lease.takeover_at : INFINITY;
    if (!loop_is_due(loop, lead->send_until)) {
        advance(lead, has_work);
    } else if (lead->state != LEADER_STANDBY) {
        LOG(campaigns ? LEVEL_WARNING : LEVEL_INFO, "no longer leading");
        lead->state = LEADER_STANDBY;
        channel_abort(&lead->channel, "no longer leading");
    }
}
