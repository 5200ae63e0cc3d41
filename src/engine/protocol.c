#include "engine/protocol.h"

#include "base/text.h"

static int index_of(const struct verdicts *verdicts, const char *name)
{
    for (int i = 0; i < CANDIDATES_MAX; i++) {
        if (strcmp(verdicts->list[i].name, name) == 0)
            return i;
    }
    return -1;
}

const char *verdicts_find(const struct verdicts *verdicts, const char *name)
{
    int index = index_of(verdicts, name);
    return index < 0 ? NULL : verdicts->list[index].reason;
}

void verdicts_set(struct verdicts *verdicts, const char *name, const char *reason)
{
    int index = index_of(verdicts, name);
    if (index < 0)
        index = index_of(verdicts, "");
    if (index < 0)
        return;
    TEXT_COPY(verdicts->list[index].name, reason ? name : "");
    TEXT_COPY(verdicts->list[index].reason, reason ? reason : "");
}
