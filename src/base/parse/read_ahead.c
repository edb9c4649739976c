/* Implements read_ahead.h with a ring of blocks.
 *
 *   free -> claimed (read, then parsed) -> ready -> being taken -> kept -> free
 *
 * A claimed block belongs to the thread that claimed it, and from `ready` on to the reader. One
 * thread at a time reads the file, so blocks are read in order, but parsed side by side. The block
 * before the one being taken is kept, since the reader takes bytes a little before it parses them.
 * A reader that would have to wait claims a block too. */
#include "base/parse/read_ahead.h"

#include "base/parse/json_value.h"
#include "base/util/must.h"

#include <pthread.h>
#include <signal.h>

enum {
    BLOCKS_PER_THREAD = 4,
    TREE_BYTES_PER_BYTE = 6, /* trees that need more take it from the heap */
    STACK_BYTES = 512 << 10,
    /* No object is deeper than an item of a map's list, and parsing deeper is only stricter. */
    OBJECT_DEPTH = 2,
};

struct block {
    char *bytes; /* followed by the padding, and then by the arena's first memory */
    size_t length;
    uint64_t offset, file_offset;
    uint32_t line;
    struct arena arena;
    struct parsed_object *objects; /* in order; the reader removes those that it has passed */
    bool is_ready;
};

struct worker {
    struct read_ahead *ahead;
    pthread_t thread;
    struct filter_cache cache;
};

struct read_ahead {
    struct read_ahead_options options; /* the thread that reads advances `offset` and `line` */
    struct block *blocks;
    size_t block_count;
    struct worker *workers; /* the first stands for the reader, and has no thread */
    size_t started;

    pthread_mutex_t lock; /* guards the next members, and each block's `is_ready` */
    pthread_cond_t may_claim, has_progressed;
    size_t claimed, freed; /* how many blocks have reached these states */
    bool is_reading, is_finished;

    /* These belong to the reader. */
    struct block *current, *kept;
    size_t next_number, taken; /* of the block after `current`, and the bytes taken of `current` */
};

uint32_t count_lines(const char *bytes, size_t length)
{
    uint32_t lines = 0;
    size_t i = 0;
    while (length - i >= sizeof(byte_vector)) {
        byte_vector counts = {0};
        for (int n = 0; n < INT8_MAX && length - i >= sizeof counts; n++, i += sizeof counts)
            counts -= byte_vector_load(bytes + i) == '\n';
        for (size_t lane = 0; lane < sizeof counts; lane++)
            lines += (unsigned char)counts[lane];
    }
    for (; i < length; i++)
        lines += bytes[i] == '\n';
    return lines;
}

static void read_block(struct read_ahead_options *options, struct block *block)
{
    int count = gzread(options->file, block->bytes, (unsigned)options->block_bytes);
    block->length = count > 0 ? (size_t)count : 0;
    memset(block->bytes + block->length, 0, JSON_PADDING);
    block->file_offset = (uint64_t)gzoffset(options->file);
    block->offset = options->offset;
    block->line = options->line;
    options->offset += block->length;
    options->line += count_lines(block->bytes, block->length);
}

/* Returns where the next map begins that follows a map, with or without a comma, or NULL. */
static const char *guess_object(const char *at, const char *end, uint32_t *line)
{
    while (at < end) {
        *line += *at == '\n';
        if (*at++ != '}')
            continue;
        at = json_skip_space(at, line);
        if (*at == ',')
            at = json_skip_space(at + 1, line);
        if (*at == '{')
            return at;
    }
    return NULL;
}

static size_t padded_bytes(const struct read_ahead *ahead)
{
    return (ahead->options.block_bytes + JSON_PADDING + 7) & ~(size_t)7;
}

/* The search goes on from where a wrong guess failed, so no byte is parsed twice. */
static void parse_block(struct worker *worker, struct block *block)
{
    const struct read_ahead_options *options = &worker->ahead->options;
    arena_free(&block->arena);
    block->arena = (struct arena){.next = block->bytes + padded_bytes(worker->ahead),
                                  .left = TREE_BYTES_PER_BYTE * options->block_bytes};
    struct json_parser parser = {.arena = &block->arena,
                                 .cache = &worker->cache,
                                 .filter = options->sink->filter,
                                 .depth = OBJECT_DEPTH,
                                 .skips_any_depth = options->sink->skips_any_depth,
                                 .line = block->line};
    struct parsed_object **tail = &block->objects;
    const char *at = block->bytes, *end = at + block->length;
    while ((at = guess_object(at, end, &parser.line))) {
        struct parsed_object *object = must(arena_take(&block->arena, sizeof *object));
        parser.values = 0;
        const char *after = json_read_tree(&parser, at);
        if (after) {
            *object = (struct parsed_object){block->offset + (size_t)(at - block->bytes),
                                             (size_t)(after - at), parser.line, parser.tree};
            *tail = object;
            tail = &object->next;
        }
        at = after ? after - 1 : parser.error_at;
    }
    *tail = NULL;
}

static bool can_claim(const struct read_ahead *ahead)
{
    return !ahead->is_reading && !ahead->is_finished &&
           ahead->claimed < ahead->freed + ahead->block_count;
}

/* Reads and parses the next block. The lock is held before and after, but not meanwhile. */
static void claim_block(struct worker *worker)
{
    struct read_ahead *ahead = worker->ahead;
    struct block *block = &ahead->blocks[ahead->claimed++ % ahead->block_count];
    ahead->is_reading = true;
    pthread_mutex_unlock(&ahead->lock);
    read_block(&ahead->options, block);

    pthread_mutex_lock(&ahead->lock);
    ahead->is_reading = false;
    ahead->is_finished |= block->length < ahead->options.block_bytes;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->may_claim);
    pthread_cond_signal(&ahead->has_progressed);
    parse_block(worker, block);

    pthread_mutex_lock(&ahead->lock);
    block->is_ready = true;
    pthread_cond_signal(&ahead->has_progressed);
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct read_ahead *ahead = worker->ahead;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->is_finished) {
        if (can_claim(ahead))
            claim_block(worker);
        else
            pthread_cond_wait(&ahead->may_claim, &ahead->lock);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

/* The threads block every signal, so that signals still go to the caller's thread. */
static void start_threads(struct read_ahead *ahead)
{
    sigset_t all, before;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    must_have_memory(pthread_attr_init(&attributes) == 0);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (; ahead->started < ahead->options.threads; ahead->started++) {
        struct worker *worker = &ahead->workers[ahead->started + 1];
        if (pthread_create(&worker->thread, &attributes, work, worker) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct read_ahead *read_ahead_start(const struct read_ahead_options *options)
{
    /* An object within one block is then within the limits on size. */
    assert(options->block_bytes <= DOC_MAX_OBJECT_VALUES);
    struct read_ahead *ahead = must_new(struct read_ahead);
    *ahead = (struct read_ahead){.options = *options,
                                 .block_count = BLOCKS_PER_THREAD * (options->threads + 1),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .may_claim = PTHREAD_COND_INITIALIZER,
                                 .has_progressed = PTHREAD_COND_INITIALIZER};
    ahead->blocks = must_array(ahead->block_count, struct block);
    for (size_t i = 0; i < ahead->block_count; i++)
        ahead->blocks[i].bytes =
            must(malloc(padded_bytes(ahead) + TREE_BYTES_PER_BYTE * options->block_bytes));
    ahead->workers = must_array(options->threads + 1, struct worker);
    for (size_t i = 0; i <= options->threads; i++)
        ahead->workers[i].ahead = ahead;
    start_threads(ahead);
    return ahead;
}

void read_ahead_stop(struct read_ahead *ahead)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_finished = true;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_broadcast(&ahead->may_claim);
    for (size_t i = 1; i <= ahead->started; i++)
        pthread_join(ahead->workers[i].thread, NULL);
    for (size_t i = 0; i < ahead->block_count; i++) {
        arena_free(&ahead->blocks[i].arena);
        free(ahead->blocks[i].bytes);
    }
    free(ahead->blocks);
    free(ahead->workers);
    free(ahead);
}

/* Makes the next block the current one. Returns false if the current one is the last. */
static bool advance(struct read_ahead *ahead)
{
    if (ahead->current && ahead->current->length < ahead->options.block_bytes)
        return false;
    struct block *next = &ahead->blocks[ahead->next_number++ % ahead->block_count];
    pthread_mutex_lock(&ahead->lock);
    if (ahead->kept) {
        ahead->kept->is_ready = false;
        ahead->freed++;
        pthread_cond_signal(&ahead->may_claim);
    }
    while (!next->is_ready) {
        if (can_claim(ahead))
            claim_block(&ahead->workers[0]);
        else
            pthread_cond_wait(&ahead->has_progressed, &ahead->lock);
    }
    pthread_mutex_unlock(&ahead->lock);
    ahead->kept = ahead->current;
    ahead->current = next;
    ahead->taken = 0;
    return true;
}

size_t read_ahead_take(struct read_ahead *ahead, char *out, size_t count)
{
    size_t done = 0;
    while (done < count) {
        size_t left = ahead->current ? ahead->current->length - ahead->taken : 0;
        if (!left && !advance(ahead))
            break;
        size_t part = left < count - done ? left : count - done;
        if (out)
            memcpy(out + done, ahead->current->bytes + ahead->taken, part);
        ahead->taken += part;
        done += part;
    }
    return done;
}

/* Fetches the next object's tree from the core that built it, while this one is being read. A tree
 * lies after its object, and is about as large as the one before. */
static void prefetch_next(const struct parsed_object *object)
{
    enum {
        LINE_BYTES = 64,
        MOST_BYTES = 8192
    };
    uintptr_t next = (uintptr_t)object->next, size = next - (uintptr_t)object;
    for (size_t i = 0; next && i < size && i < MOST_BYTES; i += LINE_BYTES)
        __builtin_prefetch((const char *)object->next + i);
}

const struct parsed_object *read_ahead_find(struct read_ahead *ahead, uint64_t offset)
{
    struct block *block =
        ahead->current && offset >= ahead->current->offset ? ahead->current : ahead->kept;
    if (!block)
        return NULL;
    while (block->objects && block->objects->offset < offset)
        block->objects = block->objects->next;
    if (!block->objects || block->objects->offset != offset)
        return NULL;
    prefetch_next(block->objects);
    /* The reader goes on at the object's end. */
    __builtin_prefetch(block->bytes + (offset - block->offset) + block->objects->length);
    return block->objects;
}

uint64_t read_ahead_progress(const struct read_ahead *ahead)
{
    return ahead->current ? ahead->current->file_offset : 0;
}
