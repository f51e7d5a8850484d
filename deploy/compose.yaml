# From the top of the checkout, with POSTGRES_PASSWORD and DOCKER_GID added to .env:
#   docker compose --env-file .env -f deploy/compose.yaml up --detach --build
# The sandboxes are containers beside these. Whoever has the Docker socket is root on the host: the bot gets it, they don't.
name: shellhand

x-bot: &bot
  build: {context: .., dockerfile: deploy/bot.Dockerfile}
  restart: unless-stopped
  init: true
  env_file: ../.env
  environment:
    PORT: ${PORT:-8080}
    DATABASE_URL: postgresql://shellhand:${POSTGRES_PASSWORD:?Set it to letters and digits}@database/shellhand
  group_add: ["${DOCKER_GID:?Set it to the output of stat -c %g /var/run/docker.sock}"]
  # The bot finds shellhand.toml there if you have one, with the files that it names, and sees it change.
  working_dir: /settings
  volumes:
    - /var/run/docker.sock:/var/run/docker.sock
    - ..:/settings:ro
    - /dev/null:/settings/.env:ro # Only its owner may read that, and env_file has passed it on already.
  depends_on:
    database: {condition: service_healthy}

services:
  serve:
    <<: *bot
    ports: ["127.0.0.1:${PORT:-8080}:${PORT:-8080}"]
  worker:
    <<: *bot
    command: [worker]
    deploy: {replicas: 2}
  database:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: shellhand, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, --host=localhost, --username=shellhand], interval: 2s, retries: 30}

volumes:
  database:
