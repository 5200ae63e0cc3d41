#include "daemon/web/http/metrics.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"

struct metric {
    const char *name, *type, *help;
    const char *object, *field; // where it is; no object: at the top
    double factor;              // to base units
};

static const struct metric totals[] = {
    {"frames_captured_total", "counter", "Frames read from the desktop.", "frames", "captured", 1},
    {"frames_encoded_total", "counter", "Frames encoded.", "frames", "encoded", 1},
    {"frames_dropped_total", "counter", "Frames not encoded, or not given to a subscriber.",
     "frames", "dropped", 1},
    {"frames_refused_total", "counter", "Buffers that were not valid.", "frames", "refused", 1},
    {"engine_restarts_total", "counter", "Engines that failed.", NULL, "engine_restarts", 1},
    {"bitrate_ceiling_bits_per_second", "gauge", "The most it may be.", NULL, "bitrate", 1},
    {"bitrate_bits_per_second", "gauge", "What the encoder is told.", NULL, "bitrate_now", 1},
    {"width_pixels", "gauge", "The picture's width.", NULL, "width", 1},
    {"height_pixels", "gauge", "The picture's height.", NULL, "height", 1},
    {"share_readers", "gauge", "Programs that read shared frames.", "share", "readers", 1},
    {"web_sent_bytes_total", "counter", "Bytes sent to viewers.", "web", "bytes_sent", 1},
    {"web_refused_total", "counter", "Requests turned away.", "web", "refused", 1},
};

static const struct metric of_viewers[] = {
    {"viewer_estimate_bits_per_second", "gauge", "What a viewer's link is thought to carry.", NULL,
     "estimate", 1},
    {"viewer_round_trip_seconds", "gauge", "From sending a frame to its acknowledgement.", NULL,
     "rtt", 1e-3},
    {"viewer_frames_sent_total", "counter", "Frames sent to a viewer.", NULL, "sent", 1},
    {"viewer_frames_skipped_total", "counter", "Frames that a viewer was too slow for.", NULL,
     "skipped", 1},
};

static const struct metric of_outputs[] = {
    {"output_written_total", "counter", "Frames that an output has taken.", NULL, "written", 1},
    {"output_dropped_total", "counter",
     "Frames that an output was too slow for, or lost while it had failed.", NULL, "dropped", 1},
    {"output_failures_total", "counter", "Times that an output has failed.", NULL, "failures", 1},
};

static void announce(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP punktd_%s %s\n# TYPE punktd_%s %s\n", name, help, name, type);
}

static double value_of(const struct metric *metric, const json_t *top)
{
    const json_t *object = metric->object ? json_object_get(top, metric->object) : top;
    return metric->factor * json_number_value(json_object_get(object, metric->field));
}

// Only for fields whose values are punktd's own words, which need no escapes.
static const char *word_in(const json_t *object, const char *field)
{
    const char *word = json_string_value(json_object_get(object, field));
    return word ? word : "";
}

static void write_state(FILE *out, const json_t *status)
{
    static const char *const states[] = {"idle", "waiting", "streaming"};
    announce(out, "info", "gauge", "The version, and what is in use.");
    fprintf(out, "punktd_info{version=\"%s\",route=\"%s\",encoder=\"%s\"} 1\n", VERSION,
            word_in(status, "route"), word_in(status, "encoder"));
    announce(out, "state", "gauge", "1 for the state that the daemon is in.");
    for (size_t i = 0; i < ARRAY_SIZE(states); i++)
        fprintf(out, "punktd_state{state=\"%s\"} %d\n", states[i],
                strcmp(states[i], word_in(status, "state")) == 0);
}

static void write_latency(FILE *out, json_t *latency)
{
    static const char *const quantiles[][2] = {{"p50", "0.5"}, {"p99", "0.99"}};
    const char *stage = NULL;
    json_t *figures = NULL;
    announce(out, "latency_seconds", "summary", "The time in each stage, over the latest frames.");
    json_object_foreach (latency, stage, figures) {
        for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
            fprintf(out, "punktd_latency_seconds{stage=\"%s\",quantile=\"%s\"} %.9g\n", stage,
                    quantiles[i][1],
                    json_number_value(json_object_get(figures, quantiles[i][0])) / 1000);
    }
}

static void write_viewers(FILE *out, const json_t *viewers)
{
    announce(out, "viewers", "gauge", "Viewers that are connected.");
    fprintf(out, "punktd_viewers %zu\n", json_array_size(viewers));
    for (const struct metric *metric = of_viewers; metric < of_viewers + ARRAY_SIZE(of_viewers);
         metric++) {
        announce(out, metric->name, metric->type, metric->help);
        for (size_t i = 0; i < json_array_size(viewers); i++) {
            const json_t *viewer = json_array_get(viewers, i);
            fprintf(out, "punktd_%s{viewer=\"%" JSON_INTEGER_FORMAT "\",role=\"%s\"} %.15g\n",
                    metric->name, json_integer_value(json_object_get(viewer, "id")),
                    word_in(viewer, "role"), value_of(metric, viewer));
        }
    }
}

struct labels {
    char text[96];
};

// Only a further output of its kind has an id.
static struct labels labels_of(const json_t *output)
{
    const char *kind = word_in(output, "kind"), *id = word_in(output, "id");
    struct labels labels;
    snprintf(labels.text, sizeof labels.text, "kind=\"%s\"", kind);
    if (strcmp(id, kind) != 0)
        text_append(labels.text, sizeof labels.text, ",id=\"%s\"", id);
    return labels;
}

static void write_outputs(FILE *out, const json_t *outputs)
{
    static const char *const states[] = {"connecting", "starting", "writing",
                                         "skipping",   "closed",   "failed"};
    const json_t *output = NULL;
    size_t index = 0;
    announce(out, "output_state", "gauge", "1 for the state that an output is in.");
    json_array_foreach (outputs, index, output) {
        for (size_t i = 0; i < ARRAY_SIZE(states); i++)
            fprintf(out, "punktd_output_state{%s,state=\"%s\"} %d\n", labels_of(output).text,
                    states[i], strcmp(states[i], word_in(output, "state")) == 0);
    }
    for (const struct metric *metric = of_outputs; metric < of_outputs + ARRAY_SIZE(of_outputs);
         metric++) {
        announce(out, metric->name, metric->type, metric->help);
        json_array_foreach (outputs, index, output)
            fprintf(out, "punktd_%s{%s} %.15g\n", metric->name, labels_of(output).text,
                    value_of(metric, output));
    }
}

char *metrics_from_status(json_t *status)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = or_abort(open_memstream(&text, &size));
    write_state(out, status);
    for (const struct metric *metric = totals; metric < totals + ARRAY_SIZE(totals); metric++) {
        announce(out, metric->name, metric->type, metric->help);
        fprintf(out, "punktd_%s %.15g\n", metric->name, value_of(metric, status));
    }
    write_latency(out, json_object_get(status, "latency"));
    write_outputs(out, json_object_get(status, "outputs"));
    write_viewers(out, json_object_get(status, "viewers"));
    fclose(out);
    return text;
}
