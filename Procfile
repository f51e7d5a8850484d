release: shellhand database upgrade
web: shellhand serve
worker: shellhand worker
