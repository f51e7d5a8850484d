# This stands in for postgres:17, with the same variables and the same volume.
FROM localhost/debian
COPY postgres /usr/local
COPY start-postgres.sh /

ENV PGDATA=/var/lib/postgresql/data
RUN install -d -o nobody -m 700 $PGDATA
VOLUME $PGDATA
USER nobody
STOPSIGNAL SIGINT
CMD ["bash", "/start-postgres.sh"]
