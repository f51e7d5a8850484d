"""Reads from a pod's status whether it is up, and why it does not start."""

from typing import Any

from core.errors import SandboxError
from sandboxes.providers.container import IMAGE_ADVICE

_START_SECONDS = 600  # An image may take this long to pull.
_SCHEDULING_SECONDS = 120  # An autoscaler may take this long to add a node.
_CLASSLESS_SECONDS = 30  # Nothing provisions a claim with no storage class, so only a volume that is ready can bind it.
_FATAL_WAITING_REASONS = (
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
)


class ImageError(SandboxError):
    """The pod did not start because of its image."""


def is_up(pod: Any) -> bool:
    if not pod or pod.status.phase != "Running" or pod.metadata.deletion_timestamp:
        return False
    return all(status.state.running for status in pod.status.container_statuses or ())


def is_unbound(claim: Any) -> bool:
    return bool(claim and claim.status.phase == "Pending")


def is_overlooked(pod: Any, claim: Any) -> bool:
    """Returns whether the scheduler missed that the claim was bound. It looks again only after five minutes."""
    return "unbound" in _why_unschedulable(pod) and bool(claim and claim.status.phase == "Bound")


def start_failure(pod: Any, claim: Any, seconds_waited: float) -> SandboxError | None:
    """Returns the error to give up with, or None while the pod may still start."""
    failed = "The sandbox's pod did not start:"
    is_overdue = seconds_waited > _START_SECONDS
    if not pod:
        return SandboxError(f"{failed} it keeps being deleted.") if is_overdue else None
    if problem := _image_problem(pod):
        return ImageError(f"{failed} {problem}")
    why = _why_unschedulable(pod)
    if is_unbound(claim) and ("unbound" in why or is_overdue):
        storage_class = claim.spec.storage_class_name
        if seconds_waited > (_SCHEDULING_SECONDS if storage_class else _CLASSLESS_SECONDS):
            return SandboxError(f"{failed} {_why_no_volume(storage_class)}")
    if why and seconds_waited > _SCHEDULING_SECONDS:
        return SandboxError(f"{failed} it is unschedulable: {why} Check memory_mb, disk_mb and the cluster's room.")
    if pod.status.phase == "Failed" or is_overdue:
        state = pod.status.message or f"it is still {pod.status.phase}"
        return SandboxError(f"{failed} {state}.")
    return None


def _why_no_volume(storage_class: str | None) -> str:
    cause = f"the storage class {storage_class} made none" if storage_class else "there is no default storage class"
    return (
        f"it has no volume, since {cause}. "
        "Set storage_class in shellhand.toml to a working class from `kubectl get storageclass`."
    )


def _image_problem(pod: Any) -> str | None:
    init_statuses = pod.status.init_container_statuses or []
    main_statuses = pod.status.container_statuses or []
    for status in [*init_statuses, *main_statuses]:
        waiting = status.state.waiting
        if waiting and waiting.reason in _FATAL_WAITING_REASONS:
            return f"{waiting.reason}: {waiting.message}. Check `image` in shellhand.toml."
        ended = status.state.terminated
        if ended and (ended.exit_code or status.name == "sandbox"):
            return f"{ended.reason}: {ended.message or 'it ended at once'}. {IMAGE_ADVICE}"
    return None


def _why_unschedulable(pod: Any) -> str:
    conditions = pod.status.conditions or ()
    return " ".join(condition.message for condition in conditions if condition.reason == "Unschedulable")
