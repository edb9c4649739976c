/* Combines the lease with the state of the informers, to decide when leading is safe. */
#include "kube/informer/leader_election.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"

#include <math.h>

enum {
    MAX_UNSYNCED_SECONDS = 60, /* after this long out of sync, the lease is not renewed */
    READ_VERSION_SECONDS = 10,
};

/* Without a lease, this delay lets the binds of a killed predecessor take effect. */
static const double startup_delay_seconds = 0.5;
/* A watch shows its progress only through events. If it has not caught up within the timeout, the
 * pods are listed again. The timeout is longer by the extra time while no pod is pending. */
static const double catch_up_timeout_seconds = 0.3, extra_idle_seconds = 2;

static struct loop *loop_of(const struct leader_election *election)
{
    return election->channel.client->loop;
}

void leader_election_open(struct leader_election *election, struct client *client,
                          struct informers *informers, const struct lease_settings *lease_settings)
{
    *election =
        (struct leader_election){.informers = informers, .uses_lease = lease_settings != NULL};
    channel_open(&election->channel, client, 1);
    if (lease_settings)
        lease_open(&election->lease, client, *lease_settings);
    else
        election->next_at = client->loop->now + startup_delay_seconds;
}

void leader_election_close(struct leader_election *election)
{
    channel_close(&election->channel);
    lease_close(&election->lease);
}

static void on_version(void *context, const struct reply *reply)
{
    struct leader_election *election = context;
    if (election->state != LEADER_READING_VERSION)
        return;
    election->target_version =
        reply_is_ok(reply) ? reflector_version_of_list(reply->body, reply->length) : 0;
    election->next_at = loop_of(election)->now + catch_up_timeout_seconds;
    if (election->target_version)
        election->state = LEADER_CATCHING_UP;
    else
        LOG(LEVEL_WARNING, "cannot read the latest version of the pods before leading", "error",
            reply_describe(reply).text);
}

static void read_latest_version(struct leader_election *election)
{
    struct text path = {0};
    kind_add_list_path(&path, KIND_POD);
    text_add(&path, "?limit=1");
    channel_send(&election->channel, &(struct request){.path = path.at,
                                                       .timeout_seconds = READ_VERSION_SECONDS,
                                                       .on_reply = on_version,
                                                       .context = election});
    vec_free(&path);
}

static void begin_to_lead(struct leader_election *election)
{
    election->state = LEADER_LEADING;
    LOG(LEVEL_INFO, "leading", "identity", election->uses_lease ? election->lease.identity : NULL);
}

static void advance(struct leader_election *election, bool has_pending_pods)
{
    struct reflector *pods = &election->informers->reflectors[KIND_POD];
    if (election->state == LEADER_STANDBY && !election->lease.had_other_holder) {
        if (loop_is_due(loop_of(election), election->next_at))
            begin_to_lead(election);
    } else if (election->state <= LEADER_READING_VERSION) {
        election->state = LEADER_READING_VERSION;
        if (channel_has_free_slot(&election->channel) &&
            loop_is_due(loop_of(election), election->next_at))
            read_latest_version(election);
    } else if (election->state == LEADER_CATCHING_UP && pods->is_synced) {
        if (pods->version >= election->target_version)
            begin_to_lead(election);
        else if (loop_is_due(loop_of(election),
                             election->next_at + (has_pending_pods ? 0 : extra_idle_seconds)))
            reflector_relist(pods);
    }
}

void leader_election_step(struct leader_election *election, bool wants_to_lead,
                          bool has_pending_pods)
{
    struct loop *loop = loop_of(election);
    channel_step(&election->channel);
    /* A long list of pods does not count as being out of sync while its pages keep coming. */
    double synced_at = election->informers->synced_at;
    if (election->state != LEADER_STANDBY)
        synced_at = fmax(synced_at, election->informers->reflectors[KIND_POD].last_page_at);
    if (election->uses_lease)
        lease_step(&election->lease, wants_to_lead && loop->now - synced_at < MAX_UNSYNCED_SECONDS);
    election->send_until = election->uses_lease ? election->lease.held_until : INFINITY;
    election->takeover_at = election->uses_lease ? election->lease.takeover_at : INFINITY;
    if (!loop_is_due(loop, election->send_until)) {
        advance(election, has_pending_pods);
    } else if (election->state != LEADER_STANDBY) {
        LOG(wants_to_lead ? LEVEL_WARNING : LEVEL_INFO, "no longer leading");
        election->state = LEADER_STANDBY;
        channel_abort(&election->channel, "no longer leading");
    }
}
