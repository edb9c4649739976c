/* Measures the highest bind rate that any scheduler could reach. It posts prepared requests as fast
 * as the API server takes them, 64 at a time over HTTP/2, while it reads and discards a watch on
 * a separate connection.
 *
 * Usage: bare_client CA_FILE WATCH_URL < requests
 * The input is an Authorization header, and then two lines for each request: its URL and its body.
 */
#include <curl/curl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

enum {
    MAX_IN_FLIGHT = 64
};

static const char *ca_file;
static struct curl_slist *headers;
static char line[1 << 16];

static size_t discard(char *bytes, size_t one, size_t count, void *context)
{
    (void)bytes, (void)one, (void)context;
    return count;
}

static bool read_line(void)
{
    if (!fgets(line, sizeof line, stdin))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return true;
}

static CURL *make_handle(void)
{
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
    return easy;
}

static int watch(void *url)
{
    CURL *easy = make_handle();
    curl_easy_setopt(easy, CURLOPT_URL, url);
    return (int)curl_easy_perform(easy);
}

static bool post_next(CURLM *multi, CURL *easy)
{
    if (!read_line())
        return false;
    curl_easy_setopt(easy, CURLOPT_URL, line);
    read_line();
    curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, line);
    return curl_multi_add_handle(multi, easy) == CURLM_OK;
}

int main(int argc, char **argv)
{
    thrd_t watcher;
    if (argc != 3 || !read_line() || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return 2;
    ca_file = argv[1];
    headers = curl_slist_append(curl_slist_append(NULL, line), "Content-Type: application/json");
    if (thrd_create(&watcher, watch, argv[2]) != thrd_success)
        return 2;
    CURLM *multi = curl_multi_init();
    int in_flight = 0, failures = 0, unused;
    for (int i = 0; i < MAX_IN_FLIGHT; i++)
        in_flight += post_next(multi, make_handle());
    while (in_flight) {
        curl_multi_poll(multi, NULL, 0, 1000, NULL);
        curl_multi_perform(multi, &unused);
        for (const CURLMsg *done; (done = curl_multi_info_read(multi, &unused));) {
            CURL *easy = done->easy_handle;
            failures += done->data.result != CURLE_OK;
            curl_multi_remove_handle(multi, easy);
            in_flight -= !post_next(multi, easy);
        }
    }
    _Exit(failures != 0); /* the watch never ends */
}
