#include "daemon/moonlight/sessions.h"

#include "base/bytes.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/moonlight/player.h"
#include "daemon/moonlight/ports/exchange.h"
#include "daemon/moonlight/rtsp.h"

#define TICK (100 * MILLISECOND)
// For each step from the launch to playing, and for a player's silence.
#define PATIENCE (10 * SECOND)
// A device that launches again has given up a session that has been silent for this long.
#define ABANDONED_AFTER (500 * MILLISECOND)
#define FAREWELL_PATIENCE SECOND

enum {
    MESSAGE_TERMINATION = 0x0109,
    CLASS_VIDEO = 40 << 2, // which Wi-Fi sends ahead of other traffic
    CLASS_SOUND = 48 << 2
};

// The codes of that message. Clients show all but the first as an error.
#define ENDED_WELL 0x80030023U
#define ENDED_BADLY 0x80004005U

struct session {
    struct sessions *all;
    LIST_ENTRY(session) link;
    enum {
        SESSION_LAUNCHED,
        SESSION_ANNOUNCED,
        SESSION_PLAYING, // a message has decrypted
        SESSION_ENDED    // it stays until its client has heard so
    } state;
    int64_t deadline; // unless it is playing

    struct device device;
    struct address peer;
    struct cipher cipher;
    uint32_t key_id;
    monitor_name monitor;
    struct rtsp_offer offer;
    uint64_t next_request; // the least counter that is no replay
    struct announcement asked;

    struct udp_path video_path, sound_path, control_path; // each is fixed by its first datagram
    struct control_channel *channel;
    struct player *player; // while it is playing
};

struct sessions {
    struct host *host;
    LIST_HEAD(, session) list;
    struct timer tick;
    int port;
    struct tcp_port rtsp;
    struct udp_port video, sound, control;
    struct samples send_delays;
};

#define FOR_EACH(session, sessions)                                             \
    for (struct session * (session) = LIST_FIRST(&(sessions)->list); (session); \
         (session) = LIST_NEXT(session, link))

// `reason` is empty if the client has left. The session is freed at a later tick.
static void end(struct session *session, uint32_t code, const char *reason)
{
    if (session->state == SESSION_ENDED)
        return;
    if (!session->player && *reason)
        log_info("the launch of \"%s\" has ended: %s", session->device.name, reason);
    player_destroy(session->player, reason);
    session->player = NULL;
    session->state = SESSION_ENDED;
    session->deadline = clock_now() + (session->channel && *reason ? FAREWELL_PATIENCE : 0);
    uint8_t body[4];
    put_be(body, sizeof body, code);
    if (session->channel)
        control_channel_send(session->channel, MESSAGE_TERMINATION, body, sizeof body);
}

static void on_evicted(void *data, const char *reason)
{
    end(data, ENDED_BADLY, reason);
}

static void destroy(struct session *session)
{
    LIST_REMOVE(session, link);
    control_channel_destroy(session->channel);
    cipher_finish(&session->cipher);
    free(session);
}

static void tend(struct session *session)
{
    struct error error;
    if (session->channel && !control_channel_tend(session->channel, &error))
        end(session, ENDED_BADLY, error.text);
    if (session->player ? player_silence(session->player) > PATIENCE
                        : clock_now() > session->deadline)
        end(session, ENDED_BADLY,
            session->player ? "it has fallen silent"
                            : "it has not connected: see that the firewall lets all of Moonlight's "
                              "ports through");
    if (session->player)
        player_tend(session->player);
}

static void on_tick(void *data)
{
    struct sessions *sessions = data;
    for (struct session *session = LIST_FIRST(&sessions->list), *next; session; session = next) {
        next = LIST_NEXT(session, link);
        tend(session);
        if (session->state == SESSION_ENDED && clock_now() >= session->deadline)
            destroy(session);
    }
    if (!LIST_EMPTY(&sessions->list))
        timer_start(&sessions->tick, TICK);
}

static bool take_announcement(struct session *session, const struct announcement *asked,
                              struct error *error)
{
    struct codec_format format = asked->video.codec_format;
    if (session->state != SESSION_LAUNCHED)
        return fail(error, "it has named its stream twice");
    if (!(session->offer.formats & codec_format_bit(format)))
        return fail(error, "it asks for %s, which was not offered",
                    codec_format_title(format).text);
    session->asked = *asked;
    session->state = SESSION_ANNOUNCED;
    return true;
}

static void answer(struct session *session, struct exchange *exchange, const char *text)
{
    struct rtsp_request request;
    struct error error;
    bool is_granted = rtsp_parse(&request, text, &error) &&
                      (request.method != RTSP_ANNOUNCE ||
                       take_announcement(session, &request.announcement, &error));
    size_t size = 0;
    uint8_t *reply = rtsp_reply(&session->cipher, &session->offer, &request, is_granted, &size);
    exchange_reply(exchange, reply, size);
    session->deadline = clock_now() + PATIENCE;
    if (!is_granted)
        end(session, ENDED_BADLY, error.text);
}

// Anyone could have sent a request that no key decrypts, or a replay, so those end no session.
static void on_rtsp(void *data, struct exchange *exchange)
{
    enum parse_outcome outcome = rtsp_measure(exchange->request, exchange->request_size);
    if (outcome == PARSE_INCOMPLETE)
        return;
    FOR_EACH (session, (struct sessions *)data) {
        char text[RTSP_TEXT_MAX];
        uint32_t counter = 0;
        if (outcome == PARSED && session->state != SESSION_ENDED &&
            rtsp_open(&session->cipher, exchange->request, exchange->request_size, text,
                      &counter) &&
            counter >= session->next_request) {
            session->next_request = counter + UINT64_C(1);
            answer(session, exchange, text);
            return;
        }
    }
    exchange_reply(exchange, NULL, 0);
}

static void mark_paths(struct session *session)
{
    session->video_path.traffic_class = session->asked.marks_packets ? CLASS_VIDEO : 0;
    session->sound_path.traffic_class = session->asked.marks_packets ? CLASS_SOUND : 0;
}

static void on_ping(void *data, const uint8_t *bytes, size_t size, const struct udp_path *path)
{
    struct sessions *sessions = data;
    bool is_video = path->port == &sessions->video;
    FOR_EACH (session, sessions) {
        struct udp_path *own = is_video ? &session->video_path : &session->sound_path;
        const char *secret = is_video ? session->offer.video_ping : session->offer.sound_ping;
        if (own->port || size < PING_SIZE || CRYPTO_memcmp(bytes, secret, PING_SIZE) != 0)
            continue;
        *own = *path;
        mark_paths(session);
        if (session->player)
            player_tend(session->player);
    }
}

static void start_playing(struct session *session)
{
    mark_paths(session);
    session->state = SESSION_PLAYING;
    session->player = player_create(&(struct player_options){
        .host = session->all->host,
        .address = session->peer.host,
        .credential = session->device.fingerprint,
        .monitor = session->monitor,
        .asked = &session->asked,
        .cipher = &session->cipher,
        .key_id = session->key_id,
        .channel = session->channel,
        .video_path = &session->video_path,
        .sound_path = &session->sound_path,
        .send_delays = &session->all->send_delays,
        .evicted = on_evicted,
        .data = session,
    });
    if (!session->player)
        end(session, ENDED_BADLY, "there is no room for more viewers");
}

static void on_message(void *data, unsigned type, const uint8_t *body, size_t size)
{
    struct session *session = data;
    struct error error;
    if (session->state == SESSION_ANNOUNCED)
        start_playing(session);
    if (session->player && !player_take_message(session->player, type, body, size, &error))
        end(session, ENDED_BADLY, error.text);
}

static void send_control(void *data, const uint8_t *datagram, size_t size)
{
    udp_send(&((struct session *)data)->control_path, datagram, size, 1);
}

// A request to connect is matched by its number, not its port: an ended session may have had the
// same port.
static struct session *session_on(struct sessions *sessions, const uint8_t *bytes, size_t size,
                                  const struct udp_path *path)
{
    static const struct control_channel_events events = {send_control, on_message};
    uint32_t number = 0;
    bool connects = control_channel_read_connect(bytes, size, &number);
    FOR_EACH (session, sessions) {
        if (connects && number != session->offer.connect_number)
            continue;
        if (connects && session->state == SESSION_ANNOUNCED && !session->channel) {
            session->control_path = *path;
            session->channel = control_channel_create(&session->cipher, &events, session);
        }
        if (session->channel && udp_same_peer(&session->control_path, path))
            return session;
    }
    return NULL;
}

static void on_control(void *data, const uint8_t *bytes, size_t size, const struct udp_path *path)
{
    struct session *session = session_on(data, bytes, size, path);
    struct error error;
    if (session && !control_channel_receive(session->channel, bytes, size, &error))
        end(session, ENDED_BADLY, error.text);
}

bool sessions_begin(struct sessions *sessions, const struct session_options *options,
                    struct error *error)
{
    int count = 0;
    FOR_EACH (session, sessions) {
        if (fingerprint_equal(&session->device.fingerprint, &options->device->fingerprint) &&
            (!session->player || player_silence(session->player) > ABANDONED_AFTER))
            end(session, ENDED_WELL, "it has launched again");
        count += session->state != SESSION_ENDED;
    }
    if (count >= STREAMS_MAX)
        return fail(error, "%d clients are playing already, which is the limit", STREAMS_MAX);
    struct session *session = NEW(struct session);
    *session = (struct session){
        .all = sessions,
        .deadline = clock_now() + PATIENCE,
        .device = *options->device,
        .peer = options->peer,
        .key_id = options->key_id,
        .offer = rtsp_offer_create(sessions->port, options->formats),
    };
    TEXT_COPY(session->monitor, options->monitor);
    cipher_init(&session->cipher, options->key);
    if (LIST_EMPTY(&sessions->list))
        timer_start(&sessions->tick, TICK);
    LIST_INSERT_HEAD(&sessions->list, session, link);
    return true;
}

void sessions_end(struct sessions *sessions, const struct fingerprint *device, const char *reason)
{
    FOR_EACH (session, sessions) {
        if (!device || fingerprint_equal(&session->device.fingerprint, device))
            end(session, ENDED_WELL, reason);
    }
}

void sessions_fail(struct sessions *sessions, const char *reason)
{
    FOR_EACH (session, sessions)
        end(session, ENDED_BADLY, reason);
}

bool sessions_any_settled(const struct sessions *sessions)
{
    FOR_EACH (session, sessions) {
        if (session->player && player_is_settled(session->player))
            return true;
    }
    return false;
}

void sessions_describe(const struct sessions *sessions, json_t *object)
{
    json_t *players = json_array();
    FOR_EACH (session, sessions) {
        if (!session->player)
            continue;
        json_t *player = json_pack("{ss}", "name", session->device.name);
        player_describe(session->player, player);
        json_array_insert_new(players, 0, player);
    }
    json_object_set_new(object, "players", players);
    json_object_set_new(object, "send", json_from_samples(&sessions->send_delays));
}

bool sessions_open_ports(struct sessions *sessions, const struct address *address,
                         struct error *error)
{
    const struct {
        struct udp_port *port;
        int offset;
    } ports[] = {{&sessions->video, MOONLIGHT_VIDEO},
                 {&sessions->control, MOONLIGHT_CONTROL},
                 {&sessions->sound, MOONLIGHT_SOUND}};
    struct address own = *address;
    sessions->port = address->port;
    for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
        own.port = address->port + ports[i].offset;
        if (!udp_port_open(ports[i].port, sessions->host->loop, &own, error))
            return false;
    }
    own.port = address->port + MOONLIGHT_RTSP;
    return tcp_port_open(&sessions->rtsp, sessions->host->loop, &own, error);
}

void sessions_close_ports(struct sessions *sessions)
{
    tcp_port_close(&sessions->rtsp);
    udp_port_close(&sessions->video);
    udp_port_close(&sessions->control);
    udp_port_close(&sessions->sound);
}

struct sessions *sessions_create(struct host *host)
{
    struct sessions *sessions = NEW(struct sessions);
    *sessions = (struct sessions){
        .host = host,
        .rtsp = {.received = on_rtsp, .data = sessions},
        .video = {on_ping, sessions},
        .sound = {on_ping, sessions},
        .control = {on_control, sessions},
    };
    timer_init(&sessions->tick, host->loop, on_tick, sessions);
    return sessions;
}

void sessions_destroy(struct sessions *sessions)
{
    sessions_end(sessions, NULL, "the host is stopping");
    for (struct session *session = LIST_FIRST(&sessions->list), *next; session; session = next) {
        next = LIST_NEXT(session, link);
        destroy(session);
    }
    sessions_close_ports(sessions);
    timer_finish(&sessions->tick);
    free(sessions);
}
