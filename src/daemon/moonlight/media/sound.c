#include "daemon/moonlight/media/sound.h"

#include <isa-l/erasure_code.h>

#include "base/bytes.h"

enum {
    PARITY = 2,
    RTP_HEADER = 12,
    PARITY_HEADER = RTP_HEADER + 12,
    TYPE_OPUS = 97,
    TYPE_PARITY = 127
};

static void put_header(uint8_t *at, int type, uint32_t sequence, uint32_t milliseconds)
{
    at[0] = 0x80;
    at[1] = (uint8_t)type;
    put_be(at + 2, 2, sequence);
    put_be(at + 4, 4, milliseconds);
    put_be(at + 8, 4, 0);
}

// The field is that of video's parity, but the matrix is a fixed one.
static void send_parity(struct sound_sender *sender, size_t size)
{
    uint8_t matrix[PARITY * SOUND_BLOCK] = {0x77, 0x40, 0x38, 0x0e, 0xc7, 0xa7, 0x0d, 0x6c};
    uint8_t tables[32 * sizeof matrix], datagrams[PARITY * (PARITY_HEADER + SOUND_PAYLOAD_MAX)];
    uint8_t *data[SOUND_BLOCK], *parity[PARITY];
    uint32_t first = sender->sequence - SOUND_BLOCK;
    for (int i = 0; i < SOUND_BLOCK; i++)
        data[i] = sender->payloads[i];
    for (int i = 0; i < PARITY; i++) {
        uint8_t *datagram = datagrams + i * (PARITY_HEADER + size);
        put_header(datagram, TYPE_PARITY, sender->sequence + i, 0);
        // Then that of the block's first packet, with this one's index for its first byte.
        put_header(datagram + RTP_HEADER, TYPE_OPUS, first, first * sender->packet_ms);
        datagram[RTP_HEADER] = (uint8_t)i;
        parity[i] = datagram + PARITY_HEADER;
    }
    ec_init_tables(SOUND_BLOCK, PARITY, matrix, tables);
    ec_encode_data((int)size, SOUND_BLOCK, PARITY, tables, data, parity);
    // One by one, since a queue that drops a batch drops all of it.
    for (int i = 0; i < PARITY; i++)
        udp_send(sender->path, parity[i] - PARITY_HEADER, PARITY_HEADER + size, 1);
}

void sound_sender_add(struct sound_sender *sender, const struct sound_packet *packet)
{
    if (packet->opus_size >= SOUND_PAYLOAD_MAX)
        return;
    uint32_t sequence = sender->sequence++;
    uint8_t datagram[RTP_HEADER + SOUND_PAYLOAD_MAX],
        *payload = sender->payloads[sequence % SOUND_BLOCK];
    size_t size = cipher_encrypt_sound(sender->cipher, sender->key_id + (uint16_t)sequence,
                                       packet->opus, packet->opus_size, payload);
    put_header(datagram, TYPE_OPUS, sequence, sequence * sender->packet_ms);
    memcpy(datagram + RTP_HEADER, payload, size);
    udp_send(sender->path, datagram, RTP_HEADER + size, 1);
    if (sender->sequence % SOUND_BLOCK == 0)
        send_parity(sender, size);
}
