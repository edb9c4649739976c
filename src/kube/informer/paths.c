/* Derives API paths from the table of kinds. */
#include "kube/informer/paths.h"

#include "kube/objects/kinds.h"

#include <curl/curl.h>

enum {
    PAGE_OBJECTS = 500
};

void path_add_escaped(struct text *path, const char *text, size_t length)
{
    char *escaped = must(curl_easy_escape(NULL, text, (int)length));
    text_add(path, "%s", escaped);
    curl_free(escaped);
}

void path_of_object(struct text *path, enum kind kind, const char *key)
{
    const char *slash = strchr(key, '/'), *name = slash ? slash + 1 : key;
    kind_add_api_prefix(path, kind);
    if (slash) {
        text_add(path, "/namespaces/");
        path_add_escaped(path, key, (size_t)(slash - key));
    }
    text_add(path, "/%s/", kind_info(kind)->plural);
    path_add_escaped(path, name, strlen(name));
}

void path_add_paging(struct text *path, const char *continue_token)
{
    text_add(path, "?limit=%d", PAGE_OBJECTS);
    if (*continue_token) {
        text_add(path, "&continue=");
        path_add_escaped(path, continue_token, strlen(continue_token));
    }
}
