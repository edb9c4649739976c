/* The allocator's public calls in a few words each, for tests that expect them to succeed. */
#ifndef TESTS_MESOS_MARKET_H
#define TESTS_MESOS_MARKET_H

#include "support.h"

#include <stowplan/offers.h>

#define OK(call) assert_int_equal(call, STOW_OK)
#define MARKET(...)                                                                                \
    market_open((stow_allocator_options){sizeof(stow_allocator_options), __VA_ARGS__})
#define FRAMEWORK(id, capabilities, ...)                                                           \
    (&(stow_framework){sizeof(stow_framework), id, (stow_subscription[]){__VA_ARGS__, {0}},        \
                       capabilities})
#define AGENT(...) (&(stow_agent){sizeof(stow_agent), __VA_ARGS__})

struct seen_offer {
    char framework[16], role[16], agent[16], resources[160], whole[160];
};

/* There is one at a time. */
extern struct market {
    stow_allocator *allocator;
    int64_t now;
    size_t count, calls; /* in the last cycle */
    struct seen_offer offers[16];
} market;

/* Frees the one before. */
stow_allocator *market_open(stow_allocator_options options);
int market_close(void **state);

void add_agent(const char *id, const char *resources);
void add_framework(const char *id, const char *role);
void claim(const char *framework, const char *role, const char *agent, const char *resources);
/* A second later. Returns the offers as "framework@agent=resources", sorted, with spaces between.
 */
const char *cycle(void);
const char *flush(void);
/* One of the last cycle's. */
void answer(size_t offer, const char *used, int64_t refuse_ms);
void decline_all(int64_t refuse_ms);

#endif
