# This stands in for python:3.13-slim. Like that, it is Debian 13 with Python in /usr/local, and has no compiler.
FROM localhost/debian
COPY python /usr/local

# pip must use and trust the same index as it does on this machine.
ARG PIP_INDEX_URL
COPY certificates.pem /etc/ssl/certs/ca-certificates.crt
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt PIP_INDEX_URL=$PIP_INDEX_URL
