#!/bin/sh
# Becomes systemd, as PID 1 of namespaces that the test has made. The root is a tmpfs,
# and writes to /usr go to another, so nothing outlives the namespaces.
#
# Usage: boot.sh STAGE [FOLDER...]. STAGE appears as /stage, and each FOLDER at its own path.
set -eu
[ $$ = 1 ] || { echo "boot.sh must be the first process of a new PID namespace" >&2; exit 1; }
umask 022
stage=$1
shift
mount --make-rprivate /
mount -t tmpfs -o mode=755 root "$stage/root"
cd "$stage/root"
mkdir -p usr etc/systemd/system proc sys dev run tmp root home srv stage var/lib/dpkg var/tmp var/log old .usr/work
chmod 1777 tmp var/tmp
ln -s ../run var/run
for link in bin sbin lib lib64; do ln -s "usr/$link" "$link"; done

# A folder of the host's root cannot be copied up, so those that a package writes to are made here.
for dir in bin local lib/systemd/user lib/sysusers.d share/doc share/zsh/vendor-completions \
	share/bash-completion/completions share/fish/vendor_completions.d; do
	mkdir -p ".usr/upper/$dir"
done
mount -t overlay -o lowerdir=/usr,upperdir=.usr/upper,workdir=.usr/work,userxattr usr usr
for dir in local lib/systemd/system lib/systemd/system-generators; do mount -t tmpfs -o mode=755 hidden "usr/$dir"; done
mount -o bind,ro "$stage/files" stage
for dir; do
	mkdir -p ".$dir"
	mount -o bind,ro "$dir" ".$dir"
done

mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 dev dev
for node in null zero full random urandom tty; do
	touch "dev/$node"
	mount --bind "/dev/$node" "dev/$node"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

cat > etc/passwd <<END
root:x:0:0::/root:/bin/sh
ada:x:1000:1000::/home/ada:/bin/sh
nobody:x:65534:65534::/:/bin/false
END
printf 'root:x:0:\nada:x:1000:\nnogroup:x:65534:\n' > etc/group
install -d -o 1000 -g 1000 -m 700 home/ada
echo '127.0.0.1 localhost' > etc/hosts
cp /etc/ld.so.cache etc/
cp /var/lib/dpkg/status var/lib/dpkg/
ln -s ../usr/lib/os-release etc/os-release
systemd-id128 new > etc/machine-id

units=usr/lib/systemd/system
for target in sysinit basic sockets shutdown network-online; do printf '[Unit]\nDefaultDependencies=no\n' > "$units/$target.target"; done
printf '[Unit]\nWants=systemd-journald.service\nAfter=systemd-journald.service\n' > $units/multi-user.target
cp /$units/systemd-journald.service /$units/systemd-journald.socket $units/

pivot_root . old
cd /
umount -l /old
# Without this, a unit's credentials are mounted where the unit cannot see them.
mount --make-rshared /
container=other exec /usr/lib/systemd/systemd --system --unit=multi-user.target
