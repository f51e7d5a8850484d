# This image runs the bot. From the top of the checkout: docker build -f deploy/bot.Dockerfile -t shellhand .
FROM python:3.13-slim

# Pictures of the terminal are drawn with these fonts.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        fonts-dejavu-core fonts-symbola fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres,kubernetes]" \
    && useradd --create-home --uid 1000 shellhand \
    && install -d -o shellhand /var/lib/shellhand

USER shellhand
ENV SHELLHAND_HOME=/var/lib/shellhand PORT=8080
VOLUME /var/lib/shellhand
WORKDIR /var/lib/shellhand
ENTRYPOINT ["shellhand"]
CMD ["serve"]
