"""The sandbox's system call filter, as classic BPF."""

import errno
import platform
import struct

from core.errors import SandboxError

# Each architecture has a column in the tables of system call numbers below, and an audit id.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

# The sandbox has one user. dpkg, sshd and sudo work once changes of owner and user seem to succeed.
_FAKED_SUCCESS = {
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "setuid": (105, 146),
    "setgid": (106, 144),
    "setreuid": (113, 145),
    "setregid": (114, 143),
    "setgroups": (116, 159),
    "setresuid": (117, 147),
    "setresgid": (119, 149),
    "setfsuid": (122, 151),
    "setfsgid": (123, 152),
}
# These calls are kernel attack surface that ordinary programs do without. clone3 hides its flags from a filter.
_UNAVAILABLE = {
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "perf_event_open": (298, 241),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
    "clone3": (435, 435),
}
# These calls are refused when they ask for a new user namespace.
_NO_NEW_USER_NAMESPACE = {"clone": (56, 220), "unshare": (272, 97)}

# These are BPF's operation codes.
_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_IF_ANY_BIT = 0x45
_RETURN = 0x06

# These are offsets in the kernel's `struct seccomp_data`.
_NUMBER = 0
_ARCHITECTURE = 4
_FIRST_ARGUMENT = 16

_ALLOW = 0x7FFF0000
_ERRNO = 0x00050000
_X32 = 0x40000000  # The numbers of the x32 ABI's calls start here.
_CLONE_NEWUSER = 0x10000000


def program() -> bytes:
    if platform.machine() not in _ARCHITECTURES:
        raise SandboxError(f"The local sandbox needs x86-64 or arm64, not {platform.machine()}. Use an SSH host.")
    column, audit_id = _ARCHITECTURES[platform.machine()]
    code = [
        _instruction(_LOAD, _ARCHITECTURE),
        _instruction(_IF_EQUAL, audit_id, skip_if_true=1),
        _instruction(_RETURN, _ERRNO | errno.ENOSYS),
        _instruction(_LOAD, _NUMBER),
        _instruction(_IF_AT_LEAST, _X32, skip_if_false=1),
        _instruction(_RETURN, _ERRNO | errno.ENOSYS),
    ]
    for calls, error in ((_FAKED_SUCCESS, 0), (_UNAVAILABLE, errno.ENOSYS)):
        for numbers in calls.values():
            if number := numbers[column]:
                code += [_instruction(_IF_EQUAL, number, skip_if_false=1), _instruction(_RETURN, _ERRNO | error)]
    for numbers in _NO_NEW_USER_NAMESPACE.values():
        code += [
            _instruction(_IF_EQUAL, numbers[column], skip_if_false=4),
            _instruction(_LOAD, _FIRST_ARGUMENT),
            _instruction(_IF_ANY_BIT, _CLONE_NEWUSER, skip_if_false=1),
            _instruction(_RETURN, _ERRNO | errno.EPERM),
            _instruction(_RETURN, _ALLOW),
        ]
    return b"".join([*code, _instruction(_RETURN, _ALLOW)])


def _instruction(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)
