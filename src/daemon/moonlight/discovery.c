// An attempt is one connection to the system bus: GetState, EntryGroupNew, AddService, Commit.
// Whatever changes, another attempt takes its place, as Avahi withdraws what a connection has
// announced when that closes.
#include "daemon/moonlight/discovery.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "config/address.h"
#include "daemon/desktop/bus.h"
#include "daemon/net/socket.h"

#define AVAHI "org.freedesktop.Avahi"
#define ENTRY_GROUP AVAHI ".EntryGroup"
#define RETRY_DELAY (5 * SECOND)
#define RENAME_DELAY (100 * MILLISECOND)
#define BY_HAND "; clients can still add this host by its address"

enum {
    LABEL_MAX = 63, // bytes in a service's name
    AVAHI_ANY = -1, // interface or protocol
    AVAHI_IPV4 = 0,
    AVAHI_IPV6 = 1,
    SERVER_RUNNING = 2,
    GROUP_ESTABLISHED = 2,
    GROUP_COLLISION = 3,
    GROUP_FAILURE = 4,
};

static const struct bus_object server = {AVAHI, "/", AVAHI ".Server"};

struct discovery {
    sd_event *loop;
    struct address listen;
    char wanted[LABEL_MAX + 1], name[LABEL_MAX + 1];
    int clashes;
    struct error detail;

    struct timer attempt;
    sd_bus *bus;
    char group[128];
};

static void tell(struct discovery *discovery, const char *words, const char *subject,
                 const char *ending)
{
    struct error detail;
    error_set(&detail, "%s%s%s", words, subject, ending);
    text_make_printable(detail.text);
    if (strcmp(detail.text, discovery->detail.text) != 0)
        log_info("Moonlight: %s", detail.text);
    discovery->detail = detail;
}

static void retry(struct discovery *discovery, const char *reason)
{
    tell(discovery, "not announced: ", reason, BY_HAND);
    timer_start(&discovery->attempt, RETRY_DELAY);
}

// Cuts between characters, as D-Bus takes only whole ones.
static void choose_name(struct discovery *discovery, const char *wanted)
{
    char number[16] = "";
    if (discovery->clashes)
        snprintf(number, sizeof number, " #%d", discovery->clashes + 1);
    size_t length = strnlen(wanted, LABEL_MAX - strlen(number));
    while (length > 0 && (wanted[length] & 0xc0) == 0x80)
        length--;
    text_copy(discovery->name, length + 1, wanted);
    text_append(discovery->name, sizeof discovery->name, "%s", number);
}

static void take_next_name(struct discovery *discovery)
{
    discovery->clashes++;
    choose_name(discovery, discovery->wanted);
    timer_start(&discovery->attempt, RENAME_DELAY);
}

static void check(struct discovery *discovery, int result)
{
    if (result < 0)
        retry(discovery, strerror(-result));
}

static bool replied_well(struct discovery *discovery, sd_bus_message *reply)
{
    const char *refusal = bus_refusal(reply);
    if (bus_name_is_missing(reply))
        tell(discovery, "not announced: ", "avahi-daemon is not running", BY_HAND);
    else if (sd_bus_message_is_method_error(reply, AVAHI ".CollisionError"))
        take_next_name(discovery);
    else if (refusal)
        retry(discovery, refusal);
    return !refusal;
}

static int on_group_state(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct discovery *discovery = data;
    int32_t state = 0;
    const char *reason = "";
    sd_bus_message_read(signal, "is", &state, &reason);
    if (state == GROUP_ESTABLISHED)
        tell(discovery, "announced as \"", discovery->name, "\"");
    else if (state == GROUP_COLLISION)
        take_next_name(discovery);
    else if (state == GROUP_FAILURE)
        retry(discovery, reason);
    return 0;
}

static int on_committed(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    replied_well(data, reply);
    return 0;
}

static int on_added(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct discovery *discovery = data;
    struct bus_object group = {AVAHI, discovery->group, ENTRY_GROUP};
    if (replied_well(discovery, reply))
        check(discovery, bus_call(discovery->bus, &group, "Commit", on_committed, discovery, ""));
    return 0;
}

static int on_group(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct discovery *discovery = data;
    const char *path = NULL, *host = discovery->listen.host;
    if (!replied_well(discovery, reply) || sd_bus_message_read(reply, "o", &path) < 0)
        return 0;
    TEXT_COPY(discovery->group, path);
    struct bus_object group = {AVAHI, discovery->group, ENTRY_GROUP};
    int interface = interface_with_address(host);
    int protocol = !strchr(host, ':') ? AVAHI_IPV4 : strcmp(host, "::") ? AVAHI_IPV6 : AVAHI_ANY;
    int result = sd_bus_match_signal_async(discovery->bus, NULL, AVAHI, path, ENTRY_GROUP,
                                           "StateChanged", on_group_state, NULL, discovery);
    if (result >= 0)
        result = bus_call(discovery->bus, &group, "AddService", on_added, discovery, "iiussssqaay",
                          interface ? interface : AVAHI_ANY, protocol, 0, discovery->name,
                          "_nvstream._tcp", "", "", discovery->listen.port, 0);
    check(discovery, result);
    return 0;
}

static int on_server_state(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct discovery *discovery = data;
    int32_t state = 0;
    if (!replied_well(discovery, reply) || sd_bus_message_read(reply, "i", &state) < 0)
        return 0;
    if (state == SERVER_RUNNING)
        check(discovery,
              bus_call(discovery->bus, &server, "EntryGroupNew", on_group, discovery, ""));
    else
        tell(discovery, "not announced yet: ", "Avahi is choosing the machine's name", "");
    return 0;
}

static int on_change(UNUSED sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    timer_start(&((struct discovery *)data)->attempt, 0);
    return 0;
}

static void attempt(void *data)
{
    static const char *const changes[] = {
        "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='" AVAHI "'",
        "type='signal',sender='" AVAHI "',interface='" AVAHI ".Server',member='StateChanged'",
        "type='signal',sender='org.freedesktop.DBus.Local',member='Disconnected'",
    };
    struct discovery *discovery = data;
    discovery->bus = sd_bus_close_unref(discovery->bus);
    if (bus_connect_system(&discovery->bus, discovery->loop) < 0) {
        retry(discovery, "there is no system bus to reach Avahi on");
        return;
    }
    int result = 0;
    for (size_t i = 0; i < ARRAY_SIZE(changes) && result >= 0; i++)
        result =
            sd_bus_add_match_async(discovery->bus, NULL, changes[i], on_change, NULL, discovery);
    if (result >= 0)
        result = bus_call(discovery->bus, &server, "GetState", on_server_state, discovery, "");
    check(discovery, result);
}

struct discovery *discovery_create(sd_event *loop, const char *name, const struct address *listen)
{
    struct discovery *discovery = NEW(struct discovery);
    *discovery = (struct discovery){.loop = loop, .listen = *listen, .detail = {"asking Avahi"}};
    choose_name(discovery, name);
    TEXT_COPY(discovery->wanted, discovery->name);
    timer_init(&discovery->attempt, loop, attempt, discovery);
    if (address_is_loopback(listen))
        TEXT_COPY(discovery->detail.text, "not announced: it listens on this machine alone");
    else
        timer_start(&discovery->attempt, 0);
    return discovery;
}

void discovery_destroy(struct discovery *discovery)
{
    if (!discovery)
        return;
    sd_bus_close_unref(discovery->bus);
    timer_finish(&discovery->attempt);
    free(discovery);
}

const char *discovery_detail(const struct discovery *discovery)
{
    return discovery->detail.text;
}
