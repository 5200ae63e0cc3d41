#include "daemon/moonlight/media/packetizer.h"

#include <isa-l/erasure_code.h>
#include <string.h>

#include "base/bytes.h"
#include "daemon/moonlight/media/budget.h"

enum {
    BLOCKS_MAX = 4,
    UNPROTECTED_MAX = 1023,
    MATRIX_MAX = (BLOCK_MAX / 2) * (BLOCK_MAX / 2 + 1),
    TABLE_SIZE = 32 // for each entry of the matrix
};

enum {
    HAS_PICTURE = 1,
    ENDS_BLOCK = 2,
    STARTS_BLOCK = 4
};

void packetizer_init(struct packetizer *packetizer, int packet_size)
{
    int size = packet_size + PACKET_HEADER / 2;
    *packetizer = (struct packetizer){.size = size,
                                      .packets = allocate((size_t)BLOCK_MAX * size),
                                      .tables = allocate((size_t)MATRIX_MAX * TABLE_SIZE)};
}

void packetizer_finish(struct packetizer *packetizer)
{
    free(packetizer->packets);
    free(packetizer->tables);
}

static int divide_up(int number, int divisor)
{
    return (number + divisor - 1) / divisor;
}

// The client works the number of parity packets out from the percentage.
static void begin_block(struct packetizer *packetizer, int index)
{
    int data = divide_up(packetizer->pieces - packetizer->next_piece, packetizer->blocks - index);
    int wanted = min_int(parity_needed(data, packetizer->frame.loss), BLOCK_MAX - data);
    packetizer->block.index = index;
    packetizer->block.data = data;
    packetizer->block.percentage = clamp_int(100 * wanted / data, 0, UINT8_MAX);
    packetizer->block.parity = divide_up(data * packetizer->block.percentage, 100);
    packetizer->block.position = 0;
}

size_t packetizer_frame_max(const struct packetizer *packetizer)
{
    return (size_t)BLOCKS_MAX * UNPROTECTED_MAX * (packetizer->size - PACKET_HEADER) - FRAME_HEADER;
}

void packetizer_begin(struct packetizer *packetizer, const struct outgoing_frame *frame)
{
    int piece = packetizer->size - PACKET_HEADER;
    packetizer->frame = *frame;
    packetizer->pieces = divide_up(FRAME_HEADER + (int)frame->size, piece);
    packetizer->next_piece = 0;
    for (packetizer->blocks = 1; packetizer->blocks < BLOCKS_MAX; packetizer->blocks++) {
        int data = divide_up(packetizer->pieces, packetizer->blocks);
        if (data + parity_needed(data, frame->loss) <= BLOCK_MAX)
            break;
    }
    begin_block(packetizer, 0);
}

// A block without parity may be longer than the room, and needs no packet kept.
static uint8_t *packet_at(const struct packetizer *packetizer, int position)
{
    return packetizer->packets + (size_t)(position % BLOCK_MAX) * packetizer->size;
}

// Those bytes of the header that parity packets have too.
static void label(struct packetizer *packetizer, uint8_t *packet)
{
    put_be(packet, 2, 0x9000);
    put_be(packet + 2, 2, packetizer->sequence++);
    put_be(packet + 4, 4, packetizer->frame.time);
    put_le(packet + 20, 4, packetizer->frame.number);
    packet[27] = (uint8_t)(16 * packetizer->block.index + 64 * (packetizer->blocks - 1));
    put_le(packet + 28, 4,
           (uint32_t)packetizer->block.data << 22 | (uint32_t)packetizer->block.position << 12 |
               packetizer->block.percentage << 4);
}

static void put_frame_header(const struct packetizer *packetizer, uint8_t *at)
{
    const struct outgoing_frame *frame = &packetizer->frame;
    size_t piece = packetizer->size - PACKET_HEADER;
    at[0] = 1;
    put_le(at + 1, 2, frame->delay);
    at[3] = frame->mark;
    put_le(at + 4, 4, FRAME_HEADER + frame->size - (packetizer->pieces - 1) * piece);
}

static void fill_with_data(struct packetizer *packetizer, uint8_t *packet)
{
    const struct outgoing_frame *frame = &packetizer->frame;
    int position = packetizer->block.position;
    memset(packet, 0, PACKET_HEADER);
    put_le(packet + 16, 4, packetizer->sequence << 8);
    packet[24] = HAS_PICTURE | (position == 0 ? STARTS_BLOCK : 0) |
                 (position == packetizer->block.data - 1 ? ENDS_BLOCK : 0);
    packet[26] = 0x10;

    uint8_t *at = packet + PACKET_HEADER;
    int room = packetizer->size - PACKET_HEADER,
        start = packetizer->next_piece++ * room - FRAME_HEADER;
    if (start < 0) {
        put_frame_header(packetizer, at);
        at += FRAME_HEADER;
        room -= FRAME_HEADER;
        start = 0;
    }
    int used = min_int(room, (int)frame->size - start);
    memcpy(at, frame->data + start, used);
    memset(at + used, 0, room - used);
}

// Reed-Solomon with a Cauchy matrix, over whole packets.
static void compute_parity(struct packetizer *packetizer)
{
    int data = packetizer->block.data, parity = packetizer->block.parity;
    uint8_t matrix[MATRIX_MAX], *packets[BLOCK_MAX];
    for (int row = 0; row < parity; row++) {
        for (int column = 0; column < data; column++)
            matrix[row * data + column] = gf_inv((parity + column) ^ row);
    }
    for (int i = 0; i < data + parity; i++)
        packets[i] = packet_at(packetizer, i);
    ec_init_tables(data, parity, matrix, packetizer->tables);
    ec_encode_data(packetizer->size, data, parity, packetizer->tables, packets, packets + data);
}

const uint8_t *packetizer_next(struct packetizer *packetizer)
{
    if (packetizer->block.position == packetizer->block.data + packetizer->block.parity) {
        if (packetizer->next_piece == packetizer->pieces)
            return NULL;
        begin_block(packetizer, packetizer->block.index + 1);
    }
    uint8_t *packet = packet_at(packetizer, packetizer->block.position);
    if (packetizer->block.position < packetizer->block.data)
        fill_with_data(packetizer, packet);
    else if (packetizer->block.position == packetizer->block.data)
        compute_parity(packetizer);
    label(packetizer, packet);
    packetizer->block.position++;
    return packet;
}
