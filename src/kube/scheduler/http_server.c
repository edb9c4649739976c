/* Runs libmicrohttpd from our own event loop. */
#include "kube/scheduler/http_server.h"

#include "base/core/heap.h"

#include <errno.h>
#include <math.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 128,
    IDLE_SECONDS = 10,
};

static enum MHD_Result on_http_request(void *context, struct MHD_Connection *connection,
                                       const char *path, const char *method, const char *version,
                                       const char *upload, size_t *upload_bytes, void **state)
{
    (void)version, (void)upload, (void)upload_bytes, (void)state;
    const struct http_server *server = context;
    struct text body = {0};
    int status = text_is_one_of(method, "GET HEAD")
                     ? server->on_request(server->context, path, &body)
                     : MHD_HTTP_METHOD_NOT_ALLOWED;
    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(body.count, body.at, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, (unsigned)status, response);
    MHD_destroy_response(response);
    return result;
}

/* Opens a listening socket in `*out`. Returns an error message, or NULL. */
static const char *listen_on(const char *address, int *out)
{
    const char *colon = strrchr(address, ':');
    char *end, host[256];
    if (!colon || strtoul(colon + 1, &end, 10) > UINT16_MAX || *end || end == colon + 1)
        return "this is not an address like 127.0.0.1:10269, [::1]:10269 or :10269";
    int brackets = *address == '[';
    (void)snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets,
                   address + brackets);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(*host ? host : "::", colon + 1, &hints, &found);
    if (error)
        return gai_strerror(error);
    int fd = *out = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, MAX_CONNECTIONS) != 0)
        error = errno;
    freeaddrinfo(found);
    if (error && fd >= 0)
        close(fd);
    if (error == EAFNOSUPPORT && !*host) { /* a kernel without IPv6 */
        (void)snprintf(host, sizeof host, "0.0.0.0%s", colon);
        return listen_on(host, out);
    }
    return error ? strerror(error) : NULL;
}

static void note_address(struct http_server *server, int fd)
{
    struct sockaddr_storage bound = {0};
    socklen_t length = sizeof bound;
    char host[64] = "", port[8] = "";
    getsockname(fd, (struct sockaddr *)&bound, &length);
    getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    (void)snprintf(server->address, sizeof server->address,
                   bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static void on_ready(struct listener *listener, int fd, uint32_t events)
{
    (void)fd, (void)events;
    CONTAINER_OF(listener, struct http_server, listener)->due_at = 0;
}

static int epoll_of(const struct http_server *server)
{
    return MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

stow_status http_server_open(struct http_server *server, const char *address, stow_error *err)
{
    int fd = -1;
    const char *error = listen_on(address ? address : DEFAULT_LISTEN, &fd);
    if (error && !address)
        error = listen_on("127.0.0.1:0", &fd);
    if (error)
        return error_set(err, STOW_EINVAL, "cannot listen on \"%s\": %s",
                         address ? address : DEFAULT_LISTEN, error);
    note_address(server, fd);
    server->http = must(MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_http_request, server,
                                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                                         (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                                         (unsigned)IDLE_SECONDS, MHD_OPTION_END));
    server->listener.on_ready = on_ready;
    loop_listen(server->loop, epoll_of(server), EPOLLIN, &server->listener);
    return STOW_OK;
}

void http_server_close(struct http_server *server)
{
    loop_unlisten(server->loop, epoll_of(server));
    MHD_stop_daemon(server->http);
}

void http_server_step(struct http_server *server)
{
    if (!loop_is_due(server->loop, server->due_at))
        return;
    MHD_UNSIGNED_LONG_LONG milliseconds;
    MHD_run(server->http);
    bool has_deadline = MHD_get_timeout(server->http, &milliseconds) == MHD_YES;
    /* At its connection limit the library stops listening, and resumes only in a run after some
     * connections have ended. So it gets one more run after the last connection ends. */
    server->due_at = has_deadline           ? server->loop->now + (double)milliseconds / 1e3
                     : server->had_deadline ? server->loop->now
                                            : INFINITY;
    server->had_deadline = has_deadline;
    loop_wake_by(server->loop, server->due_at);
}
