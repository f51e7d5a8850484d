/* Makes a process of a local sandbox see itself as the user that SHELLHAND_USER names.
 *
 * The kernel gives such a sandbox one user, root. With this library preloaded, whatever is root's looks like that
 * user's: the process, each file, and the other end of a socket. That satisfies programs that refuse to run as root.
 * It takes no right away.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static uid_t user;
static gid_t group;

__attribute__((constructor)) static void look_up_user(void) {
    const char *name = getenv("SHELLHAND_USER");
    const struct passwd *account = name ? getpwnam(name) : NULL;
    if (account) {
        user = account->pw_uid;
        group = account->pw_gid;
    }
}

uid_t getuid(void) { return user; }
uid_t geteuid(void) { return user; }
gid_t getgid(void) { return group; }
gid_t getegid(void) { return group; }

int getresuid(uid_t *real, uid_t *effective, uid_t *saved) {
    *real = *effective = *saved = user;
    return 0;
}

int getresgid(gid_t *real, gid_t *effective, gid_t *saved) {
    *real = *effective = *saved = group;
    return 0;
}

static void disguise(uid_t *uid, gid_t *gid) {
    if (*uid == 0) *uid = user;
    if (*gid == 0) *gid = group;
}

/* On x86-64 and arm64, `struct stat`, `struct stat64` and the kernel's own are laid out alike. */
static int read_status(int folder, const char *path, void *buffer, int flags) {
    struct stat *status = buffer;
    int result = syscall(SYS_newfstatat, folder, path, status, flags);
    if (result == 0) disguise(&status->st_uid, &status->st_gid);
    return result;
}

int stat(const char *path, struct stat *status) { return read_status(AT_FDCWD, path, status, 0); }
int stat64(const char *path, struct stat64 *status) { return read_status(AT_FDCWD, path, status, 0); }
int lstat(const char *path, struct stat *status) { return read_status(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); }
int lstat64(const char *path, struct stat64 *status) { return read_status(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); }
int fstat(int file, struct stat *status) { return read_status(file, "", status, AT_EMPTY_PATH); }
int fstat64(int file, struct stat64 *status) { return read_status(file, "", status, AT_EMPTY_PATH); }
int fstatat(int at, const char *path, struct stat *status, int flags) { return read_status(at, path, status, flags); }
int fstatat64(int at, const char *path, struct stat64 *status, int flags) { return read_status(at, path, status, flags); }

int statx(int folder, const char *path, int flags, unsigned int mask, struct statx *status) {
    int result = syscall(SYS_statx, folder, path, flags, mask, status);
    if (result == 0) disguise(&status->stx_uid, &status->stx_gid);
    return result;
}

int getsockopt(int socket, int level, int option, void *value, socklen_t *size) {
    struct ucred *peer = value;
    int result = syscall(SYS_getsockopt, socket, level, option, value, size);
    if (result == 0 && level == SOL_SOCKET && option == SO_PEERCRED && *size == sizeof *peer) {
        disguise(&peer->uid, &peer->gid);
    }
    return result;
}
