# The scripted model listens on this machine's loopback, and the packages are fetched as this machine would fetch them.
services:
  main:
    network_mode: host
    volumes:
      - /etc/ssl/certs/ca-certificates.crt:/etc/host-certificates.pem:ro
