#include "engine/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"

static int index_of(const struct skip_list *list, const char *name)
{
    for (int i = 0; i < CANDIDATES_MAX; i++) {
        if (strcmp(list->entries[i].name, name) == 0)
            return i;
    }
    return -1;
}

const char *skip_reason(const struct skip_list *list, const char *name)
{
    int index = index_of(list, name);
    return index < 0 ? NULL : list->entries[index].reason;
}

void skip_set(struct skip_list *list, const char *name, const char *reason)
{
    int index = index_of(list, name);
    if (index < 0)
        index = index_of(list, "");
    if (index < 0)
        return;
    TEXT_COPY(list->entries[index].name, reason ? name : "");
    TEXT_COPY(list->entries[index].reason, reason ? reason : "");
}

union one_descriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool command_send(int socket, const struct command *command, int fd)
{
    union one_descriptor control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)command, sizeof *command},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd >= 0 ? sizeof control : 0};
    return sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof *command;
}

bool command_receive(int socket, struct command *command, int *fd)
{
    union one_descriptor control;
    struct msghdr message = {.msg_iov = &(struct iovec){command, sizeof *command},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    *fd = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC)) !=
        sizeof *command)
        return false;
    if (message.msg_controllen)
        memcpy(fd, control.bytes + CMSG_LEN(0), sizeof *fd);
    return true;
}
