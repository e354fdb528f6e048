#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "fs/service.h"
#include "fs/target.h"

#include <fcntl.h>
#include <string.h>

#define FILES "/v0/files/"

/* One request's file. */
struct file_request {
    struct fs_service *service;
    struct gate *gate;
    const char *op;
    char *path;
    int fd;       /* the file to send, or the draft to fill */
    int64_t size; /* left to send, or received */
};

/* The gate of the added folder that holds a caller's path, or else the workspace's. */
static struct gate *gate_of(struct fs_service *service, const char *text)
{
    for (size_t i = 1; i < service->count; i++)
        if (path_within(text, service->gates[i].root_path))
            return &service->gates[i];
    return &service->gates[0];
}

static void file_request_free(void *context)
{
    struct file_request *file = context;
    fd_close(&file->fd);
    free(file->path);
    free(file);
}
typedef struct file_request file_request_t;
DEFINE_AUTO(file_request_t, file_request_free)

static void refuse(const struct gate *gate, struct request *request, const char *op, const char *path, const char *to,
                   const struct refusal *refusal)
{
    if (refusal->status == 403)
        role_refuse(request, "file", fs_details(gate, op, path, to), fs_complete(gate, refusal, to ? to : path));
    else
        reply_error(request, refusal->status, NULL, "%s", refusal->error.text);
}

/* The real path that a caller's text names, or NULL after a reply. */
static char *resolve(const struct gate *gate, struct request *request, const char *op, const char *text, bool follows)
{
    struct refusal refusal;
    AUTO_FREE char *relative = target_relative(gate->root_path, text);
    char *path = gate_resolve(gate, relative, follows, &refusal);
    if (!path)
        refuse(gate, request, op, relative, NULL, &refusal);
    return path;
}

/* For the request's own path, without `suffix`. NULL after a reply. */
static struct file_request *file_request_new(struct role *role, struct request *request, const char *op,
                                             const char *suffix, bool follows)
{
    const char *encoded = request->path + strlen(FILES);
    AUTO_FREE char *decoded = target_decode(encoded, strlen(encoded) - strlen(suffix));
    if (!decoded)
        return reply_error(request, 400, "path", "the path holds a NUL, or a '%%' without two hex digits"), NULL;
    struct gate *gate = gate_of(role->context, decoded);
    char *path = resolve(gate, request, op, decoded, follows);
    if (!path)
        return NULL;
    struct file_request *file = allocate(sizeof *file);
    *file = (struct file_request){role->context, gate, op, path, -1, 0};
    return file;
}

static void acknowledge(const struct gate *gate, struct request *request, const char *op, const char *path,
                        const char *to)
{
    fs_audit_allow(gate, op, path, to);
    reply_json(request, 201, json_pack("{s:o}", "path", fs_name(gate, to ? to : path)));
}

static void send_more(struct request *request, void *context)
{
    struct file_request *file = context;
    char block[64 * KIB];
    while (file->fd >= 0 && !reply_is_full(request)) {
        ssize_t got = read(file->fd, block, file->size < (int64_t)sizeof block ? (size_t)file->size : sizeof block);
        if (got > 0) {
            reply_write(request, block, (size_t)got);
            file->size -= got;
            continue;
        }
        fd_close(&file->fd);
        (file->size ? reply_abort : reply_end)(request);
    }
}

static bool send_listing(const struct file_request *file, struct request *request, const struct place *place)
{
    AUTO_LIST names = {0};
    if (!place_names(place, &names))
        return false;
    json_t *entries = must(json_array());
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(file->path, names.items[i]);
        AUTO_PLACE(entry);
        struct refusal ignored;
        if (!gate_find(file->gate, path, false, 0, &entry, &ignored))
            continue;
        mode_t mode = entry.status.st_mode;
        const char *type = S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "symlink" : "other";
        json_array_append_new(entries, json_pack("{s:o, s:s, s:I}", "name", json_text(names.items[i]), "type", type,
                                                 "size", (json_int_t)entry.status.st_size));
    }
    reply_json(request, 200, json_pack("{s:o}", "entries", entries));
    return true;
}

static void get_file(struct role *role, struct request *request)
{
    AUTO(file_request_t) *file = file_request_new(role, request, "read", "", true);
    AUTO_PLACE(place);
    struct refusal refusal;
    if (!file)
        return;
    if (!gate_find(file->gate, file->path, false, 0, &place, &refusal))
        return refuse(file->gate, request, "read", file->path, NULL, &refusal);
    bool is_folder = S_ISDIR(place.status.st_mode);
    if (is_folder ? !send_listing(file, request, &place)
                  : (file->fd = place_open(&place, O_RDONLY)) < 0 || fstat(file->fd, &place.status) < 0) {
        refusal_from_errno(&refusal, file->path);
        return refuse(file->gate, request, "read", file->path, NULL, &refusal);
    }
    fs_audit_allow(file->gate, "read", file->path, NULL);
    if (is_folder)
        return;
    file->size = place.status.st_size;
    headers_add(&request->reply_headers, "Content-Type", "application/octet-stream");
    reply_start(request, 200, file->size);
    request_attach(request, send_more, file_request_free, file);
    send_more(request, TAKE(file));
}

/* The old content is read only now, so that what others added during the upload is kept. */
static bool prepend_old(struct file_request *file, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_find(file->gate, file->path, true, S_IFREG, &place, refusal))
        return false;
    if (!place.status.st_mode)
        return true;
    if (!gate_allows_size(file->gate, file->path, place.status.st_size + file->size, refusal))
        return false;
    AUTO_CLOSE int old = place_open(&place, O_RDONLY);
    AUTO_CLOSE int added = file->fd;
    file->fd = old < 0 ? -1 : draft_new(place.folder);
    return (file->fd >= 0 && draft_copy(file->fd, old, 0, -1) && draft_copy(file->fd, added, 0, -1)) ||
           refusal_from_errno(refusal, file->path);
}

static bool receive(struct file_request *file, struct message *message, struct refusal *refusal)
{
    file->size += (int64_t)evbuffer_get_length(message->body);
    if (!gate_allows_size(file->gate, file->path, file->size, refusal))
        return false;
    while (evbuffer_get_length(message->body))
        if (evbuffer_write(message->body, file->fd) < 0)
            return refusal_from_errno(refusal, file->path);
    if (!message->is_complete)
        return true;
    return (text_equal(file->op, "write") || prepend_old(file, refusal)) &&
           gate_write(file->gate, &(struct change){file->path, file->fd, .durable = true}, refusal);
}

static void receive_more(struct request *request, void *context)
{
    struct file_request *file = context;
    struct refusal refusal;
    if (file->fd < 0)
        return;
    if (!receive(file, &request->message, &refusal))
        refuse(file->gate, request, file->op, file->path, NULL, &refusal);
    else if (request->message.is_complete)
        acknowledge(file->gate, request, file->op, file->path, NULL);
    else
        return;
    fd_close(&file->fd);
}

/* Judges the path before it makes the missing folders, so that a refused path leaves nothing. */
static bool make_room(struct gate *gate, const char *path, mode_t type, struct place *place, struct refusal *refusal)
{
    AUTO_FREE char *folder = path_folder(path);
    return gate_find(gate, path, true, type, place, refusal) ||
           (refusal->code == ENOENT && gate_make_folders(gate, folder, refusal) &&
            gate_find(gate, path, true, type, place, refusal));
}

static bool begin_upload(struct file_request *file, int64_t declared, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_allows_size(file->gate, file->path, declared, refusal) ||
        !make_room(file->gate, file->path, S_IFREG, &place, refusal))
        return false;
    /* A file that may not be written may not be replaced either. */
    AUTO_CLOSE int old = place.status.st_mode ? place_open(&place, O_WRONLY) : -1;
    if (place.status.st_mode && old < 0 && errno != ETXTBSY)
        return refusal_from_errno(refusal, file->path);
    return (file->fd = draft_new(place.folder)) >= 0 || refusal_from_errno(refusal, file->path);
}

static void upload(struct role *role, struct request *request, const char *op, const char *suffix)
{
    AUTO(file_request_t) *file = file_request_new(role, request, op, suffix, true);
    struct refusal refusal;
    if (!file)
        return;
    if (!begin_upload(file, request->message.length, &refusal))
        return refuse(file->gate, request, op, file->path, NULL, &refusal);
    request_attach(request, receive_more, file_request_free, file);
    receive_more(request, TAKE(file));
}

static void put_file(struct role *role, struct request *request)
{
    upload(role, request, "write", "");
}

static void delete_file(struct role *role, struct request *request)
{
    AUTO(file_request_t) *file = file_request_new(role, request, "delete", "", false);
    struct refusal refusal;
    if (!file)
        return;
    if (!gate_remove(file->gate, file->path, &refusal) || !gate_sync(file->gate, file->path, &refusal))
        return refuse(file->gate, request, "delete", file->path, NULL, &refusal);
    fs_audit_allow(file->gate, "delete", file->path, NULL);
    reply_bytes(request, 204, NULL, NULL, 0);
}

static void rename_file(struct request *request, void *context)
{
    const struct file_request *file = context;
    struct gate *gate = file->gate;
    size_t length = evbuffer_get_length(request->message.body);
    AUTO(json_t) *body =
        json_loadb((const char *)evbuffer_pullup(request->message.body, -1), length, JSON_REJECT_DUPLICATES, NULL);
    if (!member_text(body, "to") || json_object_size(body) != 1)
        return reply_error(request, 400, "body", "the body must be {\"to\": PATH}");
    if (gate_of(file->service, member_text(body, "to")) != gate)
        return reply_error(request, 409, NULL,
                           "a rename cannot leave or enter an added folder: write and delete instead");
    AUTO_FREE char *to = resolve(gate, request, "rename", member_text(body, "to"), false);
    struct refusal refusal;
    if (!to)
        return;
    if (!gate_rename(gate, file->path, to, 0, &refusal) || !gate_sync(gate, to, &refusal) ||
        !gate_sync(gate, file->path, &refusal))
        return refuse(file->gate, request, "rename", file->path, to, &refusal);
    acknowledge(file->gate, request, "rename", file->path, to);
}

static void post_file(struct role *role, struct request *request)
{
    const char *rest = request->path + strlen(FILES);
    if (text_ends(rest, "/append"))
        return upload(role, request, "append", "/append");
    if (!text_ends(rest, "/rename"))
        return reply_error(request, 404, "routes", "POST takes " FILES "PATH/rename or " FILES "PATH/append");
    struct file_request *file = file_request_new(role, request, "rename", "/rename", false);
    if (file)
        request_collect(request, LIMIT_CONTROL_BYTES, rename_file, file_request_free, file);
}

static void make_folder(struct role *role, struct request *request, const json_t *body)
{
    struct gate *gate = gate_of(role->context, member_text(body, "path"));
    AUTO_FREE char *path = resolve(gate, request, "mkdir", member_text(body, "path"), true);
    AUTO_PLACE(place);
    struct refusal refusal;
    if (!path)
        return;
    if (!make_room(gate, path, S_IFDIR, &place, &refusal) || !gate_make_folders(gate, path, &refusal))
        return refuse(gate, request, "mkdir", path, NULL, &refusal);
    acknowledge(gate, request, "mkdir", path, NULL);
}

const struct route fs_routes[] = {
    {"POST", ROUTE_LEAVING, .handle = role_dismiss_bridge},
    {"GET", FILES, .handle = get_file},
    {"PUT", FILES, .handle = put_file},
    {"DELETE", FILES, .handle = delete_file},
    {"POST", FILES, .handle = post_file},
    {"POST", "/v0/mkdir", .handle_json = make_folder, .shape = OBJECT_OF({"path", &shape_text, true})},
    {0},
};
