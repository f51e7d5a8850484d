"""A local sandbox's root file system: an overlay on the image, or a full copy where overlays don't work."""

import subprocess
from pathlib import Path

from core.errors import SandboxError
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.local import bubblewrap
from sandboxes.providers.local import image as images

_FIRST_RECIPE = 1  # A sandbox that has no record of its recipe began on this one.
_MOUNT_POINTS = ("proc", "dev", "run")


class RootFileSystem:
    def __init__(self, context: ProviderContext, folder: Path) -> None:
        self._context = context
        self._folder = folder
        self._upper = folder / "upper"
        self._copy = folder / "copy"
        self._recipe_record = folder / "recipe"

    def prepare(self, launch: bubblewrap.Launch) -> list[str]:
        """Makes whatever is missing, and returns bubblewrap's arguments that mount the root."""
        self._check_mount_points()
        arguments = self._make_root(launch)
        # On the first image, sshd ends without a word if it can't chroot.
        if self._recipe == _FIRST_RECIPE and bubblewrap.is_chroot_denied():
            raise SandboxError(
                "This sandbox is on an older image, which needs capabilities that this machine denies it, as Ubuntu "
                f"25.04 and later do. !reset gives one that needs none. Save any files from {self._folder} first."
            )
        return arguments

    def _make_root(self, launch: bubblewrap.Launch) -> list[str]:
        if not self._copy.exists():
            image = self._choose_image()
            if self._upper.exists() or bubblewrap.can_overlay(image, self._folder):
                self._make_layers()
                return bubblewrap.overlay_arguments(launch.folder(image), launch.folder(self._folder))
            self._make_copy(image)
        return ["--bind", f"{launch.folder(self._folder)}/copy", "/"]

    @property
    def _recipe(self) -> int:
        return int(self._recipe_record.read_text()) if self._recipe_record.exists() else _FIRST_RECIPE

    def _choose_image(self) -> Path:
        """Returns the image that the sandbox began on, since an overlay holds only the changes to that image."""
        if self._upper.exists():
            original = images.image_path(self._context.settings, self._recipe)
            if original.exists():
                return original
            self._context.report("its image was deleted from the cache, so the sandbox's files now lie on a new one")
        image = images.ensure_image(self._context.settings, report=lambda *_: None)
        draft = self._recipe_record.with_suffix(".part")
        draft.write_text(str(images.recipe_of(image)))
        draft.replace(self._recipe_record)
        return image

    def _check_mount_points(self) -> None:
        """Refuses a link in place of a mount point. Before 0.12, bubblewrap would follow it out of the sandbox."""
        for tree in (self._copy, self._upper):
            for name in _MOUNT_POINTS:
                path = tree / name
                if path.is_symlink():
                    raise SandboxError(f"{path} has been replaced by a link. Delete the link to start the sandbox.")

    def _make_layers(self) -> None:
        for layer in (self._folder / "work", self._upper):
            if not layer.exists():
                # A layer that a crash left as root's would mount read-only for good, so it gets its name last.
                draft = layer.with_suffix(".part")
                draft.mkdir(exist_ok=True)
                bubblewrap.hand_over(draft)
                draft.rename(layer)

    def _make_copy(self, image: Path) -> None:
        draft = self._copy.with_suffix(".part")
        subprocess.run(["cp", "-aT", "--reflink=auto", image, draft], check=True)
        draft.rename(self._copy)
