# Runs inside the new image, after install.sh. A local sandbox has one user, and may have no capability.
# This makes the programs work that count on more.
set -eu
libraries=/usr/lib/shellhand
mkdir $libraries

# sshd's helper user must be the one user too, and init.py preloads a chroot for it that takes no capability.
usermod -o -u 0 -g 0 sshd
echo 'int chroot(const char *path) { return 0; }' | gcc -shared -fPIC -x c -o $libraries/no_chroot.so -

# Whatever su, runuser or sudo starts for another user sees itself as that user.
gcc -shared -fPIC -O2 -o $libraries/as_user.so /run/build/as_user.c
cat >/etc/security/as_user.conf <<END
LD_PRELOAD DEFAULT=$libraries/as_user.so
SHELLHAND_USER DEFAULT=@{PAM_USER}
END
for service in su runuser sudo sudo-i; do
  cat >>/etc/pam.d/$service <<'END'
session [success=1 default=ignore] pam_succeed_if.so quiet uid eq 0
session optional pam_env.so readenv=0 conffile=/etc/security/as_user.conf
END
done

# Debian's tools for PostgreSQL change user by themselves, so they are started as postgres in the first place.
cat >$libraries/as_postgres <<END
#!/bin/sh
exec env LD_PRELOAD=$libraries/as_user.so SHELLHAND_USER=postgres "$libraries/\${0##*/}" "\$@"
END
chmod 755 $libraries/as_postgres
for tool in pg_createcluster pg_ctlcluster pg_dropcluster pg_lsclusters pg_renamecluster pg_upgradecluster; do
  dpkg-divert --quiet --local --no-rename --divert $libraries/$tool /usr/bin/$tool
  # The link leads through a folder of the package, so the tool is missing until that is installed.
  ln -s /etc/postgresql/../..$libraries/as_postgres /usr/bin/$tool
done
mkdir -p /etc/postgresql-common/createcluster.d
cat >/etc/postgresql-common/environment <<END
LD_PRELOAD = '$libraries/as_user.so'
SHELLHAND_USER = 'postgres'
END
# The server would take Debian's shared TLS key for its own, and refuse it because a group can read it.
echo 'ssl = off' >/etc/postgresql-common/createcluster.d/shellhand.conf
# This script overwrites a read-only file, which takes a capability. It matters only across releases of Debian.
mkdir -p /usr/share/postgresql-common
dpkg-divert --quiet --local --no-rename /usr/share/postgresql-common/pg_updateaptconfig
ln -s /bin/true /usr/share/postgresql-common/pg_updateaptconfig
