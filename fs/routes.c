#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "service.h"
#include "target.h"

#include <fcntl.h>
#include <string.h>

#define FILES "/v0/files/"

/* One request's file. */
struct transfer {
    struct gate *gate;
    const char *op;
    char *path;
    int fd;       /* the file to send, or the draft to fill */
    int64_t size; /* left to send, or received */
};

static struct gate *gate_of(struct role *role)
{
    return &((struct fs_service *)role->context)->gate;
}

static void transfer_free(void *context)
{
    struct transfer *transfer = context;
    fd_close(&transfer->fd);
    free(transfer->path);
    free(transfer);
}
typedef struct transfer transfer_t;
DEFINE_AUTO(transfer_t, transfer_free)

static int status_for(int code)
{
    static const int statuses[][2] = {{ENOENT, 404}, {ENOTDIR, 409},   {EEXIST, 409}, {EISDIR, 409},
                                      {EINVAL, 409}, {ENOTEMPTY, 409}, {EXDEV, 409},  {ENAMETOOLONG, 400},
                                      {EACCES, 403}, {EPERM, 403},     {EROFS, 403},  {ELOOP, 403},
                                      {EBUSY, 403},  {ENOSPC, 507},    {EDQUOT, 507}};
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (statuses[i][0] == code)
            return statuses[i][1];
    return 500;
}

static void refuse(struct request *request, const char *op, const char *path, const char *to,
                   const struct refusal *refusal)
{
    int status = refusal->rule ? 403 : status_for(refusal->code);
    if (status == 403)
        role_refuse(request, status, "file", refusal->rule ? refusal->rule : "files",
                    fs_refusal_details(op, path, to, refusal), "%s", refusal->error.text);
    else
        reply_error(request, status, NULL, "%s", refusal->error.text);
}

/* The real path that a caller's text names, or NULL after a reply. */
static char *resolve(const struct gate *gate, struct request *request, const char *op, const char *text, bool follows)
{
    struct refusal refusal;
    AUTO_FREE char *relative = target_relative(gate->root_path, text);
    char *path = gate_resolve(gate, relative, follows, &refusal);
    if (!path)
        refuse(request, op, relative, NULL, &refusal);
    return path;
}

/* For the request's own path, without `suffix`. NULL after a reply. */
static struct transfer *transfer_new(struct role *role, struct request *request, const char *op, const char *suffix,
                                     bool follows)
{
    const char *encoded = request->path + strlen(FILES);
    AUTO_FREE char *decoded = target_decode(encoded, strlen(encoded) - strlen(suffix));
    if (!decoded)
        return reply_error(request, 400, "path", "the path holds a NUL, or a '%%' without two hex digits"), NULL;
    char *path = resolve(gate_of(role), request, op, decoded, follows);
    if (!path)
        return NULL;
    struct transfer *transfer = allocate(sizeof *transfer);
    *transfer = (struct transfer){gate_of(role), op, path, -1, 0};
    return transfer;
}

static void acknowledge(struct request *request, const char *op, const char *path, const char *to)
{
    fs_audit_allow(op, path, to);
    reply_json(request, 201, json_pack("{s:o}", "path", json_text(to ? to : path)));
}

static void send_more(struct request *request, void *context)
{
    struct transfer *transfer = context;
    char block[64 * KIB];
    while (transfer->fd >= 0 && !reply_is_full(request)) {
        ssize_t got =
            read(transfer->fd, block, transfer->size < (int64_t)sizeof block ? (size_t)transfer->size : sizeof block);
        if (got > 0) {
            reply_write(request, block, (size_t)got);
            transfer->size -= got;
            continue;
        }
        fd_close(&transfer->fd);
        (transfer->size ? reply_abort : reply_end)(request);
    }
}

static bool send_listing(const struct transfer *transfer, struct request *request, const struct place *place)
{
    AUTO_LIST names = {0};
    if (!place_names(place, &names))
        return false;
    json_t *entries = must(json_array());
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(transfer->path, names.items[i]);
        AUTO_PLACE(entry);
        struct refusal ignored;
        if (!gate_find(transfer->gate, path, false, 0, &entry, &ignored))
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
    AUTO(transfer_t) *transfer = transfer_new(role, request, "read", "", true);
    AUTO_PLACE(place);
    struct refusal refusal;
    if (!transfer)
        return;
    if (!gate_find(transfer->gate, transfer->path, false, 0, &place, &refusal))
        return refuse(request, "read", transfer->path, NULL, &refusal);
    bool is_folder = S_ISDIR(place.status.st_mode);
    if (is_folder ? !send_listing(transfer, request, &place)
                  : (transfer->fd = place_open(&place, O_RDONLY)) < 0 || fstat(transfer->fd, &place.status) < 0) {
        refusal_from_errno(&refusal, transfer->path);
        return refuse(request, "read", transfer->path, NULL, &refusal);
    }
    fs_audit_allow("read", transfer->path, NULL);
    if (is_folder)
        return;
    transfer->size = place.status.st_size;
    headers_add(&request->reply_headers, "Content-Type", "application/octet-stream");
    reply_start(request, 200, transfer->size);
    request_attach(request, send_more, transfer_free, transfer);
    send_more(request, TAKE(transfer));
}

/* The old content is read only now, so that what others added during the upload is kept. */
static bool prepend_old(struct transfer *transfer, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_find(transfer->gate, transfer->path, true, S_IFREG, &place, refusal))
        return false;
    if (!place.status.st_mode)
        return true;
    if (!gate_allows_size(transfer->gate, transfer->path, place.status.st_size + transfer->size, refusal))
        return false;
    AUTO_CLOSE int old = place_open(&place, O_RDONLY);
    AUTO_CLOSE int added = transfer->fd;
    transfer->fd = old < 0 ? -1 : draft_new(place.folder);
    return (transfer->fd >= 0 && draft_copy(transfer->fd, old, 0, -1) && draft_copy(transfer->fd, added, 0, -1)) ||
           refusal_from_errno(refusal, transfer->path);
}

static bool receive(struct transfer *transfer, struct message *message, struct refusal *refusal)
{
    transfer->size += (int64_t)evbuffer_get_length(message->body);
    if (!gate_allows_size(transfer->gate, transfer->path, transfer->size, refusal))
        return false;
    while (evbuffer_get_length(message->body))
        if (evbuffer_write(message->body, transfer->fd) < 0)
            return refusal_from_errno(refusal, transfer->path);
    if (!message->is_complete)
        return true;
    return (text_equal(transfer->op, "write") || prepend_old(transfer, refusal)) &&
           gate_write(transfer->gate, &(struct change){transfer->path, transfer->fd, .durable = true}, refusal);
}

static void receive_more(struct request *request, void *context)
{
    struct transfer *transfer = context;
    struct refusal refusal;
    if (transfer->fd < 0)
        return;
    if (!receive(transfer, &request->message, &refusal))
        refuse(request, transfer->op, transfer->path, NULL, &refusal);
    else if (request->message.is_complete)
        acknowledge(request, transfer->op, transfer->path, NULL);
    else
        return;
    fd_close(&transfer->fd);
}

/* Judges the path before it makes the missing folders, so that a refused path leaves nothing. */
static bool make_room(struct gate *gate, const char *path, mode_t type, struct place *place, struct refusal *refusal)
{
    AUTO_FREE char *folder = path_folder(path);
    return gate_find(gate, path, true, type, place, refusal) ||
           (refusal->code == ENOENT && gate_make_folders(gate, folder, refusal) &&
            gate_find(gate, path, true, type, place, refusal));
}

static bool begin_upload(struct transfer *transfer, int64_t declared, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_allows_size(transfer->gate, transfer->path, declared, refusal) ||
        !make_room(transfer->gate, transfer->path, S_IFREG, &place, refusal))
        return false;
    /* A file that may not be written may not be replaced either. */
    AUTO_CLOSE int old = place.status.st_mode ? place_open(&place, O_WRONLY) : -1;
    if (place.status.st_mode && old < 0 && errno != ETXTBSY)
        return refusal_from_errno(refusal, transfer->path);
    return (transfer->fd = draft_new(place.folder)) >= 0 || refusal_from_errno(refusal, transfer->path);
}

static void upload(struct role *role, struct request *request, const char *op, const char *suffix)
{
    AUTO(transfer_t) *transfer = transfer_new(role, request, op, suffix, true);
    struct refusal refusal;
    if (!transfer)
        return;
    if (!begin_upload(transfer, request->message.length, &refusal))
        return refuse(request, op, transfer->path, NULL, &refusal);
    request_attach(request, receive_more, transfer_free, transfer);
    receive_more(request, TAKE(transfer));
}

static void put_file(struct role *role, struct request *request)
{
    upload(role, request, "write", "");
}

static void delete_file(struct role *role, struct request *request)
{
    AUTO(transfer_t) *transfer = transfer_new(role, request, "delete", "", false);
    struct refusal refusal;
    if (!transfer)
        return;
    if (!gate_remove(transfer->gate, transfer->path, &refusal) || !gate_sync(transfer->gate, transfer->path, &refusal))
        return refuse(request, "delete", transfer->path, NULL, &refusal);
    fs_audit_allow("delete", transfer->path, NULL);
    reply_bytes(request, 204, NULL, NULL, 0);
}

static void rename_file(struct request *request, void *context)
{
    const struct transfer *transfer = context;
    struct gate *gate = transfer->gate;
    size_t length = evbuffer_get_length(request->message.body);
    AUTO(json_t) *body =
        json_loadb((const char *)evbuffer_pullup(request->message.body, -1), length, JSON_REJECT_DUPLICATES, NULL);
    if (!member_text(body, "to") || json_object_size(body) != 1)
        return reply_error(request, 400, "body", "the body must be {\"to\": PATH}");
    AUTO_FREE char *to = resolve(gate, request, "rename", member_text(body, "to"), false);
    struct refusal refusal;
    if (!to)
        return;
    if (!gate_rename(gate, transfer->path, to, 0, &refusal) || !gate_sync(gate, to, &refusal) ||
        !gate_sync(gate, transfer->path, &refusal))
        return refuse(request, "rename", transfer->path, to, &refusal);
    acknowledge(request, "rename", transfer->path, to);
}

static void post_file(struct role *role, struct request *request)
{
    const char *rest = request->path + strlen(FILES);
    if (text_ends(rest, "/append"))
        return upload(role, request, "append", "/append");
    if (!text_ends(rest, "/rename"))
        return reply_error(request, 404, "routes", "POST takes " FILES "PATH/rename or " FILES "PATH/append");
    struct transfer *transfer = transfer_new(role, request, "rename", "/rename", false);
    if (transfer)
        request_collect(request, LIMIT_CONTROL_BYTES, rename_file, transfer_free, transfer);
}

static void make_folder(struct role *role, struct request *request, const json_t *body)
{
    struct gate *gate = gate_of(role);
    AUTO_FREE char *path = resolve(gate, request, "mkdir", member_text(body, "path"), true);
    AUTO_PLACE(place);
    struct refusal refusal;
    if (!path)
        return;
    if (!make_room(gate, path, S_IFDIR, &place, &refusal) || !gate_make_folders(gate, path, &refusal))
        return refuse(request, "mkdir", path, NULL, &refusal);
    acknowledge(request, "mkdir", path, NULL);
}

const struct route fs_routes[] = {
    {"GET", FILES, .handle = get_file},
    {"PUT", FILES, .handle = put_file},
    {"DELETE", FILES, .handle = delete_file},
    {"POST", FILES, .handle = post_file},
    {"POST", "/v0/mkdir", .handle_json = make_folder, .shape = OBJECT_OF({"path", &shape_text, true})},
    {0},
};
