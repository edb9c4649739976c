/* One kind of object, listed and then watched, into a follower.
 *
 *   listing -> watching -> (the watch ends: watch again from its last version; 410: list again)
 *           -> absent   -> (the server does not serve the kind: list again now and then)
 *
 * The server sends no heartbeat, so each watch is given a short life. One that outlives it, or
 * stays silent about a write of ours, is taken for dead.
 *
 * A list is as old as its first page, a resumed watch as old as its break, and nothing marks the
 * end of what a watch replays. So a feed that is behind asks for the newest version, and is current
 * once its watch has got that far, or a watch of one second has ended with nothing to say. */
#ifndef KUBE_INFORMER_REFLECTOR_H
#define KUBE_INFORMER_REFLECTOR_H

#include "kube/client/channel.h"
#include "kube/informer/live_cache.h"

enum reflector_state {
    REFLECTOR_LISTING,
    REFLECTOR_WATCHING,
    REFLECTOR_NOT_SERVED,
};

struct reflector {
    struct live_cache *cache;
    struct channel channel;
    enum kind kind;
    enum reflector_state state;
    uint64_t version;           /* every change up to this one has been taken */
    struct text continue_token; /* the list's "continue" */
    bool has_page;              /* the reply at hand was a list, to its end */
    stow_error error;           /* that the watch at hand reported */
    bool has_expired;           /* and it was a 410 */

    bool is_synced;              /* as far as we can know, nothing is missing */
    double synced_at;            /* when that was last so; -INFINITY before the first list */
    uint64_t target_version;     /* the version to catch up to; 0 until it has been asked for */
    bool includes_finished_pods; /* pods too; the owner's to set, who then lists again */
    bool was_not_served;         /* as the log last said */
    bool has_events;             /* the watch at hand has had an event */
    double not_found_since;      /* when the present run of 404s began, or 0 */
    double pods_synced_since; /* since when the pods have been current, or INFINITY; the owner's to
                                 set */
    double last_page_at;      /* when a page last came */
    double event_due_by;      /* when the watch must have said something, or 0 */
    double sent_at, next_at;
    unsigned failures;
    uint64_t list_count, stall_count;
};

/* `feed` must not move. */
void reflector_open(struct reflector *reflector, struct client *client, struct live_cache *cache,
                    enum kind kind);
void reflector_close(struct reflector *reflector);
void reflector_step(struct reflector *reflector);

void reflector_relist(struct reflector *reflector);
/* Drops the connection, and watches again on a new one. */
void reflector_reconnect(struct reflector *reflector, const char *why);
/* We have changed an object of this kind, so the watch owes us an event. */
void reflector_expect_event(struct reflector *reflector);

/* One frame of the watch of the feed `context`. False if the watch cannot go on. */
bool reflector_handle_watch_line(void *context, const char *line, size_t length);

/* The resourceVersion of a page of a list, or 0 if it is none. */
uint64_t reflector_version_of_list(const char *text, size_t length);

#endif
