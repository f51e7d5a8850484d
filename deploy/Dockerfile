# The sandbox's image for Docker and Kubernetes. An image of your own needs the first line of packages, and to run as root.
FROM debian:trixie-slim

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bash openssh-server python3 tmux \
        ca-certificates curl file gcc gh git iproute2 jq less libc6-dev make nodejs patch procps \
        python-is-python3 python3-pip python3-venv ripgrep sudo unzip vim xz-utils \
    && git config --system user.name shellhand \
    && git config --system user.email shellhand@sandbox.invalid \
    && rm -f /etc/ssh/ssh_host_* \
    && echo 'Defaults !env_reset, !secure_path, !use_pty, !fqdn' >/etc/sudoers.d/shellhand

ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games
