#include "doctor/formats.h"

#include "base/text.h"

// Appends "8-bit 4:2:0: h264 hevc", or nothing.
static void list_codecs(struct chain *chain, const struct encoder_type *encoder,
                        struct error *report)
{
    bool any = false;
    for (enum codec codec = 0; codec < CODEC_COUNT; codec++) {
        struct error unreported;
        chain->codec_format.codec = codec;
        // A render node is picked for one format. CUDA is kept, because it is slow to start.
        if (encoder->find_render_node)
            chain_finish(chain);
        if (!test_card_prove_encoder(chain, encoder, &unreported))
            continue;
        if (!any)
            text_append(report->text, sizeof report->text,
                        "%s%d-bit %s:", *report->text ? "; " : "", chain->codec_format.depth,
                        chain->codec_format.full_chroma ? "4:4:4" : "4:2:0");
        text_append(report->text, sizeof report->text, " %s", codec_name(codec));
        any = true;
    }
}

static bool list_all(const void *data, struct error *report)
{
    const struct rig_setup *setup = data;
    struct chain chain = {setup->config->gpu};
    for (int i = 0; i < 4; i++) {
        chain.codec_format = (struct codec_format){.depth = i < 2 ? 8 : 10, .full_chroma = i % 2};
        list_codecs(&chain, setup->encoder, report);
    }
    chain_finish(&chain);
    return *report->text != '\0';
}

bool formats_list(const struct config *config, const struct encoder_type *encoder,
                  struct error *report)
{
    return run_apart(list_all, &(struct rig_setup){config, .encoder = encoder}, report);
}
