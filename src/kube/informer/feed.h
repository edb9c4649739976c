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
#ifndef KUBE_INFORMER_FEED_H
#define KUBE_INFORMER_FEED_H

#include "kube/client/channel.h"
#include "kube/informer/follow.h"

enum feed_state {
    FEED_LISTING,
    FEED_WATCHING,
    FEED_ABSENT,
};

struct feed {
    struct follower *follower;
    struct channel channel;
    enum kind kind;
    enum feed_state state;
    uint64_t version;      /* every change up to this one has been taken */
    struct text next_page; /* the list's "continue" */
    bool has_page;         /* the reply at hand was a list, to its end */
    stow_error trouble;    /* that the watch at hand reported */
    bool has_expired;      /* and it was a 410 */

    bool is_current;     /* as far as we can know, nothing is missing */
    double current_at;   /* when that was last so; -INFINITY before the first list */
    uint64_t goal;       /* the version to catch up to; 0 until it has been asked for */
    bool wants_finished; /* pods too; the owner's to set, who then lists again */
    bool was_absent;     /* as the log last said */
    bool has_news;       /* the watch at hand has had an event */
    double missing_at;   /* when the present run of 404s began, or 0 */
    double trusted_at;  /* since when the pods have been current, or INFINITY; the owner's to set */
    double paged_at;    /* when a page last came */
    double expected_by; /* when the watch must have said something, or 0 */
    double sent_at, next_at;
    unsigned failures;
    uint64_t lists, silences;
};

/* `feed` must not move. */
void feed_open(struct feed *feed, struct client *client, struct follower *follower, enum kind kind);
void feed_close(struct feed *feed);
void feed_step(struct feed *feed);

void feed_list_again(struct feed *feed);
/* Drops the connection, and watches again on a new one. */
void feed_reconnect(struct feed *feed, const char *why);
/* We have changed an object of this kind, so the watch owes us an event. */
void feed_expect_news(struct feed *feed);

/* One frame of the watch of the feed `context`. False if the watch cannot go on. */
bool feed_take_line(void *context, const char *line, size_t length);

/* The resourceVersion of a page of a list, or 0 if it is none. */
uint64_t feed_version_of_list(const char *text, size_t length);

#endif
