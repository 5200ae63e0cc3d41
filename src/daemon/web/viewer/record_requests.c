#include "daemon/web/viewer/record_requests.h"

#include "base/json.h"
#include "base/text.h"
#include "daemon/web/viewer/channel.h"

void record_requests_finish(struct record_requests *requests)
{
    json_decref(requests->told);
}

bool record_requests_begin(struct record_requests *requests, struct host *host, const char *action,
                           struct error *error)
{
    if (requests->job)
        return fail(error, "the last request to the recorder is not done yet");
    json_auto_t *request = json_pack("{ss}", "action", action);
    json_auto_t *reply = host->record(host, request, error);
    requests->job = (int)json_integer_value(json_object_get(reply, "job"));
    TEXT_COPY(requests->action, action);
    return reply != NULL;
}

// NULL while the job goes on.
static json_t *take_outcome(struct record_requests *requests, struct host *host)
{
    struct error error;
    json_auto_t *request = json_pack("{si}", "job", requests->job);
    json_auto_t *reply = host->record(host, request, &error);
    json_t *path = json_object_get(reply, "path");
    if (reply && !path)
        return NULL;
    requests->job = 0;
    if (!reply)
        return json_pack("{ss so}", "type", "refused", "detail", json_from_text(error.text));
    return json_pack("{ss ss sO}", "type", "recorded", "action", requests->action, "path", path);
}

void record_requests_tend(struct record_requests *requests, struct host *host,
                          struct channel *channel)
{
    json_t *outcome = requests->job ? take_outcome(requests, host) : NULL;
    json_t *state = host->recorder_state(host);
    json_object_set_new(state, "type", json_string("recorder"));
    channel_send_if_news(channel, &requests->told, state);
    if (outcome)
        channel_send_json(channel, outcome);
}
