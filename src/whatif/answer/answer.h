/* What the answer to any question has, in any dialect. All its texts are atoms. */
#ifndef WHATIF_ANSWER_ANSWER_H
#define WHATIF_ANSWER_ANSWER_H

#include "base/util/text.h"

/* The values are the exit statuses. */
enum verdict {
    VERDICT_YES = 0,
    VERDICT_NO = 1,
    VERDICT_UNKNOWN = 3,
};

struct refusal {
    const char *message; /* in the words of the dialect's own scheduler */
    LIST(char) hints;    /* the amounts behind it */
    const char *cause;   /* the main one, in a few words; NULL if the message is that short */
};

static inline const char *refusal_cause(struct refusal refusal)
{
    return refusal.cause ? refusal.cause : refusal.message;
}

/* The kinds of doubt that a user can accept, in the order of ASSUMPTION_NAMES. */
enum assumption {
    NOT_ASSUMABLE,
    ASSUME_ORDER,      /* the scheduler meets the tasks in an order that works */
    ASSUME_SCHEDULER,  /* one that we do not know decides as this one does */
    ASSUME_STOWPLAN,   /* stowplan is the scheduler, with its improvements */
    ASSUME_GATES,      /* scheduling gates are lifted */
    ASSUME_WEBHOOKS,   /* a webhook whose effect no pod shows changes nothing */
    ASSUME_NAMESPACE,  /* one that does not exist is created first, with no policy */
    ASSUME_OWNERS,     /* a controller that we do not know replaces its pods with copies */
    ASSUME_UNLISTED,   /* what the input should list, and does not, does not exist */
    ASSUME_READY,      /* a task that a controller waits for becomes ready */
    ASSUME_RESUMED,    /* what is paused, suspended or updated by hand goes ahead */
    ASSUME_VOLUMES,    /* a volume is made, or attached, where its pod can use it */
    ASSUME_FINALIZERS, /* whoever has put one on a task takes it off in time */
    ASSUME_RECREATED,  /* an object that cannot be changed so is deleted, and made anew */
    ASSUME_ADD_ONS,    /* one that we do not model admits the tasks that it governs, unchanged */
    ASSUMPTION_COUNT
};

#define ASSUMPTION_NAMES                                                                           \
    "order scheduler stowplan gates webhooks namespace owners unlisted ready resumed volumes "     \
    "finalizers recreated add-ons"

/* NOT_ASSUMABLE if there is none of that name. */
enum assumption assumption_find(const char *name);
/* An atom; NULL for NOT_ASSUMABLE. */
const char *assumption_name(struct atoms *atoms, enum assumption assumption);

/* Something that the input shows to bear on the answer, without showing how. */
struct finding {
    const char *object, *reason;
    int64_t assumption; /* that would accept it */
};
ATOM_LAYOUT(struct finding, LINKS(object, reason), NUMBERS(assumption));

struct findings {
    struct finding *at;
    size_t count, capacity;
};

/* All zeros is empty. Each note is recorded once, however often it is made.
 *
 * A fact that the input settles needs no note. One that it leaves open is a doubt, and makes the
 * answer "cannot tell" unless the user has accepted its kind. `assumed` holds only those accepted
 * doubts, and what is taken to be absent because the input shows no sign of it. */
struct notes {
    struct findings unknown;
    struct findings refused; /* proposed objects that the server would not take */
    VEC(const char *) assumed;
    struct map noted;
    size_t doubts;     /* how often something unknown has been met, new or not */
    uint64_t accepted; /* a set of enum assumption */
};

static inline bool notes_accept(const struct notes *notes, enum assumption assumption)
{
    return notes->accepted >> assumption & 1;
}

/* As it is listed under `assumed`. */
const char *notes_accepted_text(struct atoms *atoms, enum assumption assumption, const char *object,
                                const char *reason);
/* Returns whether the doubt stands. One that the user has accepted is noted as assumed. */
bool notes_doubt(struct notes *notes, struct atoms *atoms, enum assumption assumption,
                 const char *object, const char *reason);
/* The same, for a plan that a rerun breaks. */
bool notes_doubt_order(struct notes *notes, struct atoms *atoms);

static inline void notes_add_unknown(struct notes *notes, struct atoms *atoms, const char *object,
                                     const char *reason)
{
    notes_doubt(notes, atoms, NOT_ASSUMABLE, object, reason);
}

/* It makes the answer a no. */
void notes_refuse(struct notes *notes, const char *object, const char *reason);
/* `text` may be NULL. */
void notes_assume(struct notes *notes, const char *text);

struct notes_mark {
    size_t unknown, assumed;
};

static inline struct notes_mark notes_mark(const struct notes *notes)
{
    return (struct notes_mark){notes->unknown.count, notes->assumed.count};
}

/* Takes back those made since the mark. */
void notes_rewind(struct notes *notes, struct atoms *atoms, struct notes_mark mark);
void notes_free(struct notes *notes);

/* Every verdict is decided here. A definite no outranks what cannot be told. */
static inline enum verdict verdict_decide(bool is_no, bool is_doubted)
{
    return is_no ? VERDICT_NO : is_doubted ? VERDICT_UNKNOWN : VERDICT_YES;
}

/* Of a whole answer. */
static inline enum verdict notes_verdict(const struct notes *notes, bool is_no)
{
    return verdict_decide(is_no || notes->refused.count, notes->unknown.count);
}

#endif
