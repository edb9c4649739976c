/* Lists and then watches one kind of object, and applies what it receives to a live cache, like
 * client-go's Reflector.
 *
 *   listing -> watching   -> watching (the watch ends: resume from its last version)
 *                         -> listing  (410 Gone, or a relist is requested)
 *           -> not served -> listing  (the list gave 404: try again every few seconds)
 *
 * The server sends no heartbeat, so each watch has a short timeoutSeconds. A watch has stalled, and
 * is replaced, if it outlives that timeout or fails to report one of our own writes.
 *
 * A list is as old as its first page, a resumed watch is as old as its interruption, and nothing
 * marks the end of the events that a watch replays. So a reflector that is behind reads the latest
 * resourceVersion as its target. It is synced once its watch reaches that target, or once a
 * one-second watch ends with no events. */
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
    uint64_t version;           /* every change up to this resourceVersion has been applied */
    struct text continue_token; /* for the next page of the list; empty for the first */
    bool has_page;              /* the current reply parsed as a complete list */
    stow_error error;           /* the error in the current reply, if any */
    bool has_expired;           /* that error means that the watch cannot resume, as 410 does */

    bool is_synced; /* as far as we can know, no change is missing */
    /* When `is_synced` was last true, or -INFINITY before the first list. */
    double synced_at;
    uint64_t target_version;     /* the version to catch up to; 0 until it has been read */
    bool includes_finished_pods; /* the owner sets this, and then relists */
    /* The entry of the kind's `older_versions` that is asked for, or NULL for its `api_version`. */
    const char *const *older_version;
    bool was_not_served;      /* the last list ended in REFLECTOR_NOT_SERVED */
    bool is_forbidden;        /* the last list was refused, and the kind may count as empty then */
    bool has_events;          /* the current watch has had an event other than a bookmark */
    double not_found_since;   /* when the current series of 404s began, or 0 */
    double pods_synced_since; /* set by the owner; INFINITY while the pods are not synced */
    double last_page_at;
    double event_due_by; /* when the watch must have reported our write, or 0 */
    double sent_at, next_at;
    unsigned failures;
    /* The numbers of complete lists, and of watches that have stalled. */
    uint64_t list_count, stall_count;
};

/* Sets up a reflector, which lists on its first step. It must stay at the same address. */
void reflector_open(struct reflector *reflector, struct client *client, struct live_cache *cache,
                    enum kind kind);
void reflector_close(struct reflector *reflector);
void reflector_step(struct reflector *reflector);

/* Abandons the watch and lists again. Does nothing unless the reflector is watching. */
void reflector_relist(struct reflector *reflector);
/* Drops the connection, and watches again on a new one. */
void reflector_reconnect(struct reflector *reflector, const char *why);
/* Notes that we have changed an object of this kind, so the watch must soon deliver an event. */
void reflector_expect_event(struct reflector *reflector);

/* Handles one line of a watch for the reflector `context`. Returns false if the watch must end. */
bool reflector_handle_watch_line(void *context, const char *line, size_t length);

/* Returns the resourceVersion of a page of a list, or 0 if the text is not a list. */
uint64_t reflector_version_of_list(const char *text, size_t length);

#endif
