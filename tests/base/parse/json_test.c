/* Tests the JSON reader. On random documents, whole or damaged, it must give what a naive reader on
 * yajl gives, and the very same for any size of chunk and any number of threads. */
#include "base/parse/source.h"
#include "base/util/text.h"
#include "support.h"

#include <stdio.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

/* Everything that a sink was told. */
struct transcript {
    struct text text;
    stow_error error;
    stow_status status;
    bool became_yaml;
    size_t objects_left; /* before the sink fails */
    size_t parsed_ahead; /* how many objects came from the threads */
    const struct builder *builder;
    const struct source *source;
};

static void write_tree(struct text *out, const struct doc *doc)
{
    if (doc->key)
        text_append(out, doc->key, doc->key_length + 1);
    text_add(out, "(line %u, type %d, length %u: ", doc->line, doc->type, doc->length);
    if (doc->type < DOC_LIST)
        text_append(out, doc->text, doc->length + 1);
    else
        for (const struct doc *child = doc->first; child; child = child->next)
            write_tree(out, child);
    text_add(out, ")");
}

static stow_status on_object(void *context, const char *file, const struct doc *object,
                             const struct doc *list)
{
    struct transcript *t = context;
    const struct parsed_object *parsed =
        t->source && t->source->ahead && !t->builder->is_yaml
            ? read_ahead_find(t->source->ahead, source_offset(t->source))
            : NULL;
    t->parsed_ahead += parsed && parsed->tree == object;
    text_add(&t->text, "\nobject ");
    write_tree(&t->text, object);
    if (list)
        write_tree(&t->text, list);
    return --t->objects_left ? STOW_OK : error_set(&t->error, STOW_EINVAL, "%s: enough", file);
}

static stow_status on_list_end(void *context, const char *file, const struct doc *list)
{
    struct transcript *t = context;
    text_add(&t->text, "\nend of a list in %s ", file);
    write_tree(&t->text, list);
    return STOW_OK;
}

/* The naive reader passes each of yajl's events to the builder. */
struct naive {
    struct builder *builder;
    yajl_handle parser;
    const char *text;
    size_t counted;
    bool is_skipping;
    size_t skipped_depth;
};

static void count_naive_lines(struct naive *n)
{
    for (size_t end = yajl_get_bytes_consumed(n->parser); n->counted < end; n->counted++)
        n->builder->line += n->text[n->counted] == '\n';
}

static int on_scalar(struct naive *n, enum doc_type type, const char *text, size_t length)
{
    count_naive_lines(n);
    if (!n->is_skipping)
        return n->builder->depth && builder_scalar(n->builder, type, text, length);
    n->is_skipping = n->skipped_depth > 0;
    return true;
}

static int on_null(void *n)
{
    return on_scalar(n, DOC_NULL, "null", 4);
}

static int on_boolean(void *n, int value)
{
    return on_scalar(n, DOC_BOOL, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *n, const char *text, size_t length)
{
    return on_scalar(n, DOC_NUMBER, text, length);
}

static int on_string(void *n, const unsigned char *text, size_t length)
{
    return on_scalar(n, DOC_TEXT, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct naive *n = context;
    if (n->is_skipping)
        return true;
    count_naive_lines(n);
    enum keeping keeping = builder_keeps(n->builder, (const char *)key, length);
    if (keeping != KEEPS_NOTHING)
        builder_key(n->builder, (const char *)key, length);
    if (keeping == KEEPS_KEY)
        on_null(n);
    n->is_skipping = keeping != KEEPS_ALL;
    return true;
}

static int on_open(struct naive *n, enum doc_type type)
{
    count_naive_lines(n);
    if (!n->is_skipping)
        return builder_open(n->builder, type);
    return ++n->skipped_depth + n->builder->depth <= DOC_MAX_DEPTH ||
           n->builder->sink->skips_any_depth;
}

static int on_map(void *n)
{
    return on_open(n, DOC_MAP);
}

static int on_list(void *n)
{
    return on_open(n, DOC_LIST);
}

static int on_close(void *context)
{
    struct naive *n = context;
    if (!n->is_skipping)
        return builder_close(n->builder);
    n->is_skipping = --n->skipped_depth > 0;
    return true;
}

static void parse_naively(struct builder *builder, const struct text *text)
{
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,    NULL,
                                             on_number, on_string,  on_map,  on_key,
                                             on_close,  on_list,    on_close};
    struct naive n = {builder, yajl_alloc(&callbacks, NULL, &n), text_view(text)};
    yajl_config(n.parser, yajl_allow_multiple_values, 1);
    bool ok = yajl_parse(n.parser, (const unsigned char *)n.text, text->count) == yajl_status_ok;
    size_t last = text->count;
    while (last && strchr(" \t\n\v\f\r", n.text[last - 1]) && n.text[last - 1])
        last--;
    if (!ok || builder->depth || (last && n.text[last - 1] != '}' && n.text[last - 1] != ']'))
        builder->status = STOW_EINVAL;
    yajl_free(n.parser);
}

/* Reads `text` naively, or else reads `source`. */
static struct transcript transcribe(struct doc_sink sink, size_t objects, const struct text *text,
                                    struct source *source)
{
    struct builder builder = {.sink = &sink, .file = "input", .line = 1};
    struct transcript t = {.objects_left = objects, .builder = &builder, .source = source};
    sink.object = on_object;
    sink.list_end = on_list_end;
    sink.context = &t;
    sink.err = &t.error;
    if (source) {
        source->builder = &builder;
        json_parse(source);
        source_close(source);
    } else {
        parse_naively(&builder, text);
    }
    t.status = builder.status;
    t.became_yaml = builder.is_yaml;
    t.builder = NULL;
    builder_free(&builder);
    return t;
}

static struct source source_of_file(const struct text *text, size_t chunk_bytes, size_t threads)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(pwrite(fileno(file), text_view(text), text->count, 0), text->count);
    struct source source = source_open(dup(fileno(file)));
    assert_int_equal(fclose(file), 0);
    source.chunk_bytes = chunk_bytes;
    source.threads = threads;
    return source;
}

struct generator {
    uint64_t seed;
    struct text text;
    uint32_t space_percent, repeat_percent;
    bool has_surrogates; /* damage would leave half a pair, which yajl decodes wrongly */
};

#define ONE_OF(g, choices) (choices)[draw(&(g)->seed, COUNT_OF(choices))]

static void put(struct generator *g, const char *token)
{
    static const char *const spaces[] = {
        " ", "\n", "\r\n  ", "\t", "\n                ", "\n\n                                   "};
    text_add(&g->text, "%s%s", token, chance(&g->seed, g->space_percent) ? ONE_OF(g, spaces) : "");
}

static void put_string(struct generator *g)
{
    static const char *const pieces[] = {"a",
                                         "fifteen letters",
                                         "},{",
                                         "]",
                                         "\\\"",
                                         "\\\\",
                                         "\\n\\/\\b\\t",
                                         "\\u0000",
                                         "\\u00e9",
                                         "\\u20AC",
                                         "\xc3\xa9",
                                         "\xe2\x82\xac",
                                         "\xf0\x9f\x98\x80",
                                         "},{},{},{\\\"a\\\":1}",
                                         "\x7f"};
    text_add(&g->text, "\"");
    while (chance(&g->seed, 65))
        text_add(&g->text, "%s",
                 g->has_surrogates && chance(&g->seed, 5) ? "\\ud83d\\uDE00" : ONE_OF(g, pieces));
    put(g, "\"");
}

static void put_value(struct generator *g, size_t depth);

#define LONG_KEY "a key that is too long to fit into a slot of the filter's cache"

static void put_map(struct generator *g, size_t depth)
{
    static const char *const keys[] = {"kind",  "spec",   "k\\u0069n",     "data",          "",
                                       "other", LONG_KEY, "only.this.one", "only.that.one", "items",
                                       "Nodes"};
    put(g, "{");
    size_t key = draw(&g->seed, COUNT_OF(keys)), count = draw(&g->seed, 5);
    for (size_t i = 0; i < count; i++) {
        key += !chance(&g->seed, g->repeat_percent);
        put(g, i ? "," : "");
        text_add(&g->text, "\"%s", keys[key % COUNT_OF(keys)]);
        if (chance(&g->seed, 15))
            text_add(&g->text, "%u", draw(&g->seed, 10000));
        put(g, "\"");
        put(g, ":");
        put_value(g, depth + 1);
    }
    put(g, "}");
}

static void put_list(struct generator *g, size_t depth, size_t count, uint32_t map_percent)
{
    put(g, "[");
    for (size_t i = 0; i < count; i++) {
        put(g, i ? "," : "");
        (chance(&g->seed, map_percent) ? put_map : put_value)(g, depth + 1);
    }
    put(g, "]");
}

static void put_deep_list(struct generator *g, size_t depth)
{
    size_t levels = DOC_MAX_DEPTH - depth - 1 + draw(&g->seed, 3);
    for (size_t i = 0; i < 2 * levels; i++)
        text_add(&g->text, i < levels ? "[" : "]");
}

static void put_value(struct generator *g, size_t depth)
{
    static const char *const words[] = {
        "true", "false", "null",    "0",     "-0",
        "12",   "1.50",  "-2.5E+3", "1e999", "99999999999999999999"};
    uint32_t choice = draw(&g->seed, depth < 5 ? 1000 : 600);
    if (choice == 0)
        put_deep_list(g, depth);
    else if (choice < 350)
        put_string(g);
    else if (choice < 600)
        put(g, ONE_OF(g, words));
    else if (choice < 850)
        put_map(g, depth);
    else
        put_list(g, depth, draw(&g->seed, 4), 50);
}

static void put_documents(struct generator *g, size_t most_items)
{
    static const char *const openings[] = {
        "{\"items\":", "{\"kind\":\"PodList\",\"items\":", "{\"data\":[{},{}],\"Nodes\":"};
    static const char *const endings[] = {"}", ",\"kind\":\"List\"}"};
    do {
        size_t count = draw(&g->seed, most_items), form = draw(&g->seed, 4);
        if (form == 0) {
            while (count--)
                put_map(g, 0);
        } else if (form == 1) {
            put_list(g, 0, count, 95);
        } else {
            put(g, ONE_OF(g, openings));
            put_list(g, 1, count, 95);
            put(g, ONE_OF(g, endings));
        }
    } while (chance(&g->seed, 40));
}

static void damage(struct generator *g)
{
    static const char bytes[] = "{}[]\",:\\ \n0-.eEtux\x01\x80\xc3\xe2\xff";
    size_t at = draw(&g->seed, g->text.count), how = draw(&g->seed, 5);
    if (how == 0)
        g->text.count = at;
    else if (how == 1)
        memmove(g->text.at + at, g->text.at + at + 1, --g->text.count - at);
    else
        g->text.at[at] = ONE_OF(g, bytes);
}

static struct doc_sink random_sink(struct generator *g)
{
    static const struct doc_filter inner[] = {KEEP("only.this.one"), KEEP(LONG_KEY), KEEP(""), {0}};
    static const struct doc_filter outer[] = {
        KEEP("kind"),  KEEP("items"), ONLY("spec", inner), NAMING_OTHERS("kin", inner),
        KEEP("Nodes"), DROP("data"),  ALL_BUT("", outer),  {0}};
    static const struct doc_filter filters[] = {KEEP(""), ONLY("", outer), ALL_BUT("", outer),
                                                NAMING_OTHERS("", outer)};
    static const enum doc_rules rules[] = {DOC_RULES_STRICT, DOC_RULES_OBJECTS, DOC_RULES_OBJECTS,
                                           DOC_RULES_MANIFESTS};
    struct doc_sink sink = {.rules = ONE_OF(g, rules)};
    sink.filter = chance(&g->seed, 85) ? &ONE_OF(g, filters) : NULL;
    sink.skips_any_depth = chance(&g->seed, 50);
    sink.streamed = chance(&g->seed, 30) ? "Nodes" : NULL;
    return sink;
}

static bool agree(const struct transcript *a, const struct transcript *b)
{
    return a->status == b->status && a->text.count == b->text.count &&
           memcmp(text_view(&a->text), text_view(&b->text), a->text.count) == 0;
}

TEST(random_documents_are_read_as_yajl_reads_them_with_any_chunks_and_threads)
{
    size_t parsed_ahead = 0, accepted = 0, refused = 0;
    for (unsigned seed = 1; seed <= 1500; seed++) {
        struct generator g = {seed};
        g.space_percent = chance(&g.seed, 50) ? 30 : 0;
        g.repeat_percent = chance(&g.seed, 50) ? 5 : 0;
        bool is_damaged = chance(&g.seed, 60);
        g.has_surrogates = !is_damaged;
        put_documents(&g, chance(&g.seed, 2) ? 1000 : 40);
        if (is_damaged && g.text.count)
            damage(&g);
        struct doc_sink sink = random_sink(&g);
        size_t objects = chance(&g.seed, 10) ? 1 + draw(&g.seed, 40) : SIZE_MAX;

        struct source source = source_of_text(text_view(&g.text), g.text.count);
        struct transcript whole = transcribe(sink, objects, NULL, &source);
        struct transcript naive = transcribe(sink, objects, &g.text, NULL);
        if (!whole.became_yaml && !agree(&whole, &naive))
            fail_msg("seed %u: yajl differs: %s", seed, whole.error.message);
        *(whole.status == STOW_OK ? &accepted : &refused) += !whole.became_yaml;

        for (size_t threads = 0; threads < 4; threads += 1 + draw(&g.seed, 3)) {
            size_t most = threads ? 40 + g.text.count / 8 : 40;
            source = source_of_file(&g.text, 1 + draw(&g.seed, most), threads);
            struct transcript chunked = transcribe(sink, objects, NULL, &source);
            /* libyaml looks for bad characters as far ahead as it has read. */
            bool is_bad_yaml = whole.became_yaml && whole.status != STOW_OK;
            if (is_bad_yaml ? chunked.status == STOW_OK
                            : !agree(&whole, &chunked) ||
                                  !text_is(whole.error.message, chunked.error.message))
                fail_msg("seed %u, %zu threads: \"%s\", but with one chunk \"%s\"", seed, threads,
                         chunked.error.message, whole.error.message);
            parsed_ahead += chunked.parsed_ahead;
            vec_free(&chunked.text);
        }
        vec_free(&whole.text);
        vec_free(&naive.text);
        vec_free(&g.text);
    }
    assert_true(parsed_ahead > 2000 && accepted > 200 && refused > 200);
}

TEST(syntax_errors_name_the_line_the_text_and_the_cause)
{
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"[{\"a\": 1\n \"b\": 2}]", ":2: not valid JSON near '\"b\": 2}]': expected ',' or '}'"},
        {"[{\"a\": 1,\n}]", ":2: not valid JSON near '}]': expected a key in quotes"},
        {"{\"a\"\n\n 1}", ":3: not valid JSON near '1}': expected ':' after the key"},
        {"[[], 1}", "near '[[], 1}': expected ',' or ']'"},
        {"{\"a\": lots}", "near '{\"a\": lots}': expected a value"},
        {"{\"a\": \"b\n\"}", ":1: not valid JSON near '{\"a\": \"b': a string holds a line break"},
        {"{\"a\": \"C:\\dir\"}", "a backslash in a string begins no known escape"},
        {"{\"a\": \"\\u12\"}", "\\u needs four hexadecimal digits"},
        {"{\"a\": \"caf\xe9\"}", "a string is not UTF-8"},
        {"{\"a\": 1.}", "a number lacks a digit"},
        {"[{\"a\":\n[1,\n2", ":3: the JSON ends in the middle of a value"},
        {"[{\"a\": 1,\n\"\\u0061\": 2\n}]", ":2: the key \"a\" appears twice in one map"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stow_error err = {0};
        doc_read_text("", cases[i].text, strlen(cases[i].text), &(struct doc_sink){.err = &err});
        if (!strstr(err.message, cases[i].message))
            fail_msg("%s: %s", cases[i].text, err.message);
    }
}

TEST(half_of_a_surrogate_pair_is_replaced_as_in_go)
{
    static const char text[] = "{\"a\": \"\\ud83dx\\ude00\\ud83d\\u0041\\ud83d\\ude00\\ud83d\"}";
    struct arena arena = {0};
    assert_string_equal(doc_text(doc_parse(&arena, text, strlen(text)), "a"),
                        "\uFFFDx\uFFFD\uFFFDA\U0001F600\uFFFD");
    arena_free(&arena);
}

TEST(a_manifest_is_read_again_as_yaml_after_threads_have_parsed_some_of_it)
{
    struct text text = {0};
    for (size_t i = 0; i < 300; i++)
        text_add(&text, "%s{\"number\": %zu, \"text\": \"%100s\"},\n", i ? "" : "[", i, "");
    text_add(&text, "{last: true}]");
    struct transcript read[2];
    for (size_t i = 0; i < 2; i++) {
        struct source source = source_of_file(&text, 1000, 3 * i);
        struct doc_sink sink = {.rules = DOC_RULES_MANIFESTS};
        read[i] = transcribe(sink, SIZE_MAX, NULL, &source);
        assert_int_equal(read[i].status, STOW_OK);
        assert_int_equal(SIZE_MAX - read[i].objects_left, 301);
    }
    assert_true(read[1].parsed_ahead && agree(&read[0], &read[1]));
    vec_free(&read[0].text);
    vec_free(&read[1].text);
    vec_free(&text);
}

static struct text gzip(const struct text *text)
{
    struct text zipped = {0};
    z_stream stream = {.next_in = (Bytef *)text->at, .avail_in = (uInt)text->count};
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_true(vec_reserve(&zipped, deflateBound(&stream, text->count)));
    stream.next_out = (Bytef *)zipped.at;
    stream.avail_out = (uInt)zipped.capacity;
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    zipped.count = stream.total_out;
    deflateEnd(&stream);
    return zipped;
}

TEST(damaged_gzip_data_gives_the_same_error_with_threads_as_without)
{
    struct text text = {0};
    for (size_t i = 0; i < 10000; i++)
        text_add(&text, "{\"number\": %zu}\n", i);
    for (size_t is_cut = 0; is_cut < 2; is_cut++) {
        struct text zipped = gzip(&text);
        if (is_cut)
            zipped.count /= 2;
        else
            zipped.at[zipped.count - 6] ^= 1; /* in the checksum */
        struct transcript read[2];
        for (size_t i = 0; i < 2; i++) {
            struct source source = source_of_file(&zipped, 4000, 3 * i);
            read[i] = transcribe((struct doc_sink){0}, SIZE_MAX, NULL, &source);
        }
        assert_true(read[1].parsed_ahead && agree(&read[0], &read[1]));
        assert_string_equal(read[0].error.message, read[1].error.message);
        assert_non_null(strstr(read[0].error.message, "cannot read further"));
        vec_free(&read[0].text);
        vec_free(&read[1].text);
        vec_free(&zipped);
    }
    vec_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_documents_are_read_as_yajl_reads_them_with_any_chunks_and_threads),
        cmocka_unit_test(syntax_errors_name_the_line_the_text_and_the_cause),
        cmocka_unit_test(half_of_a_surrogate_pair_is_replaced_as_in_go),
        cmocka_unit_test(a_manifest_is_read_again_as_yaml_after_threads_have_parsed_some_of_it),
        cmocka_unit_test(damaged_gzip_data_gives_the_same_error_with_threads_as_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
