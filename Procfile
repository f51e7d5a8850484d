release: shellhand database upgrade --ephemeral-disk
web: shellhand serve --ephemeral-disk
worker: shellhand worker --ephemeral-disk
