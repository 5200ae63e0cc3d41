#include "daemon/moonlight/http/reply.h"

#include "base/json.h"

static void put_escaped(FILE *file, const char *text)
{
    json_auto_t *valid = json_from_text(text); // XML has to be UTF-8 too
    for (const char *c = json_string_value(valid); *c; c++) {
        if (strchr("<>&\"'", *c))
            fprintf(file, "&#%d;", *c);
        else
            fputc((unsigned char)*c < ' ' ? '?' : *c, file);
    }
}

static void begin(struct reply *reply, int code, const char *message)
{
    reply->file = or_abort(open_memstream(&reply->text, &reply->size));
    fprintf(reply->file, "<?xml version=\"1.0\" encoding=\"utf-8\"?><root status_code=\"%d\"",
            code);
    if (message) {
        fputs(" status_message=\"", reply->file);
        put_escaped(reply->file, message);
        fputc('"', reply->file);
    }
    fputc('>', reply->file);
}

void reply_begin(struct reply *reply)
{
    begin(reply, 200, NULL);
}

void reply_add_text(struct reply *reply, const char *name, const char *text)
{
    fprintf(reply->file, "<%s>", name);
    put_escaped(reply->file, text);
    fprintf(reply->file, "</%s>", name);
}

void reply_add_number(struct reply *reply, const char *name, int number)
{
    fprintf(reply->file, "<%s>%d</%s>", name, number, name);
}

void reply_add_hex(struct reply *reply, const char *name, const void *bytes, size_t size)
{
    fprintf(reply->file, "<%s>", name);
    for (size_t i = 0; i < size; i++)
        fprintf(reply->file, "%02X", ((const uint8_t *)bytes)[i]);
    fprintf(reply->file, "</%s>", name);
}

void reply_send(struct reply *reply, struct exchange *exchange)
{
    fputs("</root>", reply->file);
    fclose(reply->file);
    reply_with_bytes(exchange, "application/xml", reply->text, reply->size);
    free(reply->text);
}

void reply_with_number(struct exchange *exchange, const char *name, int number)
{
    struct reply reply;
    reply_begin(&reply);
    reply_add_number(&reply, name, number);
    reply_send(&reply, exchange);
}

void reply_with_failure(struct exchange *exchange, int code, const char *message)
{
    struct reply reply;
    begin(&reply, code, message);
    reply_send(&reply, exchange);
}

void reply_with_bytes(struct exchange *exchange, const char *type, const void *bytes, size_t size)
{
    const size_t room = 256;
    char *whole = allocate(room + size);
    int head = snprintf(whole, room,
                        "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                        "Connection: close\r\n\r\n",
                        type, size);
    memcpy(whole + head, bytes, size);
    exchange_reply(exchange, whole, head + size);
}
