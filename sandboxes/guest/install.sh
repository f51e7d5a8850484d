# Runs inside the new image, which so far holds only the unpacked files of Debian's essential packages.
set -eu
export PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive LANG=C.UTF-8

cp /usr/share/base-passwd/passwd.master /etc/passwd
cp /usr/share/base-passwd/group.master /etc/group
ln -s mawk /usr/bin/awk
: >/var/lib/dpkg/status
printf '127.0.0.1 localhost sandbox\n::1 localhost\n' >/etc/hosts

# Installing a package must not start its service.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d

mkdir -p /etc/dpkg/dpkg.cfg.d /etc/apt/apt.conf.d /etc/ssh
cat >/etc/dpkg/dpkg.cfg.d/shellhand <<'END'
force-unsafe-io
path-exclude /usr/share/doc/*
path-exclude /usr/share/man/*/*.gz
path-exclude /usr/share/locale/*/LC_MESSAGES/*.mo
END
cp /run/build/sources.list /etc/apt/sources.list
cp /run/build/shared.conf /etc/apt/apt.conf.d/shellhand

# Empty host keys keep openssh-server from making keys that every sandbox would share.
for kind in rsa ecdsa ed25519; do : >"/etc/ssh/ssh_host_${kind}_key"; done

cd /run/build/essential
dpkg --install --force-depends base-passwd_*.deb
dpkg --install --force-depends base-files_*.deb
dpkg --install --force-depends ./*.deb
dpkg --unpack --force-depends ../cache/archives/*.deb
dpkg --configure --pending
cp /run/build/state/lists/*_* /var/lib/apt/lists/
apt-get check

rm /etc/ssh/ssh_host_*
# sudo must pass on the proxy variables.
echo 'Defaults !env_reset, !secure_path, !use_pty, !fqdn' >/etc/sudoers.d/shellhand
chmod 440 /etc/sudoers.d/shellhand
git config --system user.name shellhand
git config --system user.email shellhand@sandbox.invalid

sh /run/build/one_user.sh
