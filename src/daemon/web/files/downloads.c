#include "daemon/web/files/downloads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/home.h"
#include "base/io.h"
#include "base/text.h"

enum {
    LISTED_MAX = 1000,
    VARIANTS_MAX = 9999,
    ENDING_MAX = 16
};

bool file_name_check(const char *name, struct error *error)
{
    file_name printable;
    TEXT_COPY(printable, name);
    text_make_printable(printable);
    if (strlen(name) > NAME_MAX)
        return fail(error, "the name is longer than %d bytes", NAME_MAX);
    if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return fail(error, "that is not the name of a file in the downloads folder");
    return strcmp(printable, name) == 0 || fail(error, "the name has a control character");
}

static const char *ending_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name || strlen(dot) > ENDING_MAX)
        return name + strlen(name);
    return dot - name > 4 && strncmp(dot - 4, ".tar", 4) == 0 ? dot - 4 : dot;
}

void file_name_vary(file_name varied, const char *name, int number, const char *suffix)
{
    const char *ending = ending_of(name);
    char tail[64] = "";
    if (number > 1)
        text_append(tail, sizeof tail, " (%d)", number);
    text_append(tail, sizeof tail, "%s%s", ending, suffix);
    int stem = min_int((int)(ending - name), NAME_MAX - (int)strlen(tail));
    while (stem > 0 && name + stem < ending && (name[stem] & 0xc0) == 0x80) // within a character
        stem--;
    text_copy(varied, stem + 1, name);
    text_append(varied, sizeof(file_name), "%s", tail);
}

bool downloads_open(struct downloads *folder, struct error *error)
{
    char *path = folder->path, inside[PATH_MAX + 1];
    folder->fd = -1;
    if (!home_find_folder(path, "DOWNLOAD", "~/Downloads"))
        return fail(error, "there is no downloads folder, since the user has no home");
    snprintf(inside, sizeof inside, "%s/", path);
    if (make_folders_for(inside))
        folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder->fd >= 0 || fail(error, "cannot open %.600s: %s", path, strerror(errno));
}

struct listed {
    file_name name;
    int64_t size;
    struct timespec modified;
};

static bool is_newer(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

// The list has `count` files, newest first, and room for one more.
static void insert(struct listed *list, int count, const char *name, const struct stat *file)
{
    int at = count;
    while (at > 0 && is_newer(file->st_mtim, list[at - 1].modified))
        at--;
    memmove(list + at + 1, list + at, (count - at) * sizeof *list);
    list[at] = (struct listed){.size = file->st_size, .modified = file->st_mtim};
    TEXT_COPY(list[at].name, name);
}

json_t *downloads_list(const struct downloads *folder, struct error *error)
{
    DIR *entries = opendir(folder->path);
    if (!entries) {
        error_set(error, "cannot read %.600s: %s", folder->path, strerror(errno));
        return NULL;
    }
    struct listed *list = allocate((LISTED_MAX + 1) * sizeof *list);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct stat file;
        json_auto_t *as_utf8 = json_string(entry->d_name);
        if (as_utf8 && file_name_check(entry->d_name, error) &&
            fstatat(folder->fd, entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(file.st_mode))
            insert(list, min_int(count++, LISTED_MAX), entry->d_name, &file);
    }
    closedir(entries);
    json_t *files = json_array();
    for (int i = 0; i < min_int(count, LISTED_MAX); i++)
        json_array_append_new(files, json_pack("{ss sI sI}", "name", list[i].name, "size",
                                               (json_int_t)list[i].size, "modified",
                                               (json_int_t)list[i].modified.tv_sec));
    free(list);
    return json_pack("{so si}", "files", files, "more", max_int(count - LISTED_MAX, 0));
}

int downloads_read(const struct downloads *folder, const char *name, int64_t *size,
                   struct error *error)
{
    struct stat file;
    int fd = openat(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode)) {
        *size = file.st_size;
        return fd;
    }
    error_set(error, "cannot read it: %s",
              fd >= 0 || errno == ELOOP ? "it is not a plain file" : strerror(errno));
    close_fd(&fd);
    return -1;
}

int downloads_create(const struct downloads *folder, const char *name, const char *suffix,
                     file_name created, struct error *error)
{
    for (int number = 1; number <= VARIANTS_MAX; number++) {
        file_name_vary(created, name, number, suffix);
        int fd = openat(folder->fd, created, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0)
            return fd;
        if (errno != EEXIST)
            break;
    }
    error_set(error, "cannot make a file in %.600s: %s", folder->path, strerror(errno));
    return -1;
}
