// `punktd pair`, `punktd clients` and `punktd revoke`: who may connect.
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/cli.h"
#include "daemon/control.h"

// A client shows its PIN a moment before it asks to pair.
#define CLIENT_PATIENCE (2 * SECOND)

static json_t *pairing_in(const json_t *status)
{
    return json_object_get(json_object_get(status, "moonlight"), "pairing");
}

static bool is_in_state(const json_t *status, const char *state)
{
    const char *text = json_string_value(json_object_get(pairing_in(status), "state"));
    return text && strcmp(text, state) == 0;
}

static void renew_status(const struct invocation *invocation, json_t **status, struct error *error)
{
    if (*status)
        usleep(20 * MILLISECOND / MICROSECOND);
    json_decref(*status);
    *status = control_ask(invocation->instance, json_pack("{ss}", "command", "status"), error);
}

static void wait_for_client(const struct invocation *invocation)
{
    struct error ignored;
    json_auto_t *status = NULL;
    int64_t end = clock_now() + CLIENT_PATIENCE;
    do {
        renew_status(invocation, &status, &ignored);
    } while (pairing_in(status) &&
             !json_array_size(json_object_get(pairing_in(status), "waiting")) && clock_now() < end);
}

static json_t *attempt_in(const json_t *status)
{
    return json_object_get(pairing_in(status), "attempt");
}

int command_pair(const struct invocation *invocation)
{
    struct error error = {.text = "another PIN was given meanwhile, or Moonlight was turned off"};
    wait_for_client(invocation);
    json_auto_t *status = control_ask(
        invocation->instance,
        json_pack("{ss so so so}", "command", "pair", "pin", json_from_text(invocation->operand),
                  "name", json_from_text(invocation->device ? invocation->device : ""), "from",
                  json_from_text(invocation->device_address ? invocation->device_address : "")),
        &error);
    json_auto_t *attempt = json_incref(attempt_in(status));
    while (is_in_state(status, "proving") && json_equal(attempt, attempt_in(status)))
        renew_status(invocation, &status, &error);
    const char *detail = json_string_value(json_object_get(pairing_in(status), "detail"));
    bool is_own = detail && json_equal(attempt, attempt_in(status));
    if (is_own && is_in_state(status, "paired")) {
        puts(detail);
        return EXIT_SUCCESS;
    }
    log_error("%s", is_own ? detail : error.text);
    return EXIT_FAILURE;
}

struct time_text {
    char text[32];
};

static struct time_text time_text(const json_t *time)
{
    struct time_text result = {"never"};
    struct tm local;
    if (json_is_integer(time) && localtime_r(&(time_t){json_integer_value(time)}, &local))
        strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M", &local);
    return result;
}

#define ROW "%-24s %-10s %-8s %-17s %s\n"

static void print_client(json_t *client)
{
    const char *name = "", *kind = "", *rights = "";
    int is_connected = false;
    json_unpack(client, "{ss ss ss sb}", "name", &name, "kind", &kind, "rights", &rights,
                "connected", &is_connected);
    struct time_text last_seen = time_text(json_object_get(client, "last_seen"));
    printf(ROW, name, kind, rights, is_connected ? "connected now" : last_seen.text,
           time_text(json_object_get(client, "expires")).text);
}

int command_clients(const struct invocation *invocation)
{
    json_auto_t *clients = ask_daemon(invocation, json_pack("{ss}", "command", "clients"));
    if (!clients)
        return EXIT_FAILURE;
    if (invocation->json) {
        json_dumpf(clients, stdout, JSON_INDENT(2));
        putchar('\n');
    } else if (json_array_size(clients)) {
        printf(ROW, "Name", "Kind", "Rights", "Last seen", "Expires");
        for (size_t i = 0; i < json_array_size(clients); i++)
            print_client(json_array_get(clients, i));
    } else {
        puts("There is no device, and no link for one person.");
    }
    return EXIT_SUCCESS;
}

int command_revoke(const struct invocation *invocation)
{
    json_auto_t *reply = ask_daemon(invocation, json_pack("{ss so}", "command", "revoke", "name",
                                                          json_from_text(invocation->operand)));
    return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}
