/* Short forms of the allocator's public calls, for tests that expect the calls to succeed. */
#ifndef TESTS_LIB_MESOS_FIXTURE_H
#define TESTS_LIB_MESOS_FIXTURE_H

#include "support.h"

#include <stowplan/offers.h>

#define OK(call) assert_int_equal(call, STOW_OK)
#define OPEN_ALLOCATOR(...)                                                                        \
    fixture_open((stow_allocator_options){sizeof(stow_allocator_options), __VA_ARGS__})
#define FRAMEWORK(id, capabilities, ...)                                                           \
    (&(stow_framework){sizeof(stow_framework), id, (stow_subscription[]){__VA_ARGS__, {0}},        \
                       capabilities})
#define AGENT(...) (&(stow_agent){sizeof(stow_agent), __VA_ARGS__})

struct seen_offer {
    char framework[16], role[16], agent[16], resources[160], whole[160];
};

/* The one allocator under test, and the offers of its last cycle. */
extern struct fixture {
    stow_allocator *allocator;
    int64_t now;
    size_t count, calls; /* the offers and the callbacks of the last cycle */
    struct seen_offer offers[16];
} fixture;

/* Creates the allocator, after freeing the previous one. */
stow_allocator *fixture_open(stow_allocator_options options);
int fixture_close(void **state);

void add_agent(const char *id, const char *resources);
void add_framework(const char *id, const char *role);
void claim(const char *framework, const char *role, const char *agent, const char *resources);
/* Runs a periodic cycle one second later. Returns its offers as "framework@agent=resources", sorted
 * and separated by spaces. */
const char *cycle(void);
const char *flush(void);
/* Answers the last cycle's offer with this index. */
void answer(size_t offer, const char *used, int64_t refuse_ms);
void decline_all(int64_t refuse_ms);

#endif
