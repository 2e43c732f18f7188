#!/bin/sh
# Build the two blank Debian systems on which the tests beside this file run. As root:
#   sh make.sh FOLDER
# It needs debootstrap, and changes nothing outside FOLDER. Neither system gets pip or python3-venv.
set -eu
folder=$1
mkdir -p "$folder"

booting=systemd-sysv,udev,kmod,linux-image-amd64,mosquitto,mosquitto-clients
debootstrap --variant=minbase --include="python3,systemd,$booting" bookworm "$folder/amd64"

# Only unpacked: running its packages' scripts would need emulation set up for the whole machine.
debootstrap --foreign --arch=arm64 --variant=minbase --include=python3,systemd \
    bookworm "$folder/arm64"
for package in "$folder"/arm64/var/cache/apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$folder/arm64"
done
cp "$folder/arm64/usr/share/base-passwd/passwd.master" "$folder/arm64/etc/passwd"
cp "$folder/arm64/usr/share/base-passwd/group.master" "$folder/arm64/etc/group"
# debootstrap's first stage may leave a link to this machine's /proc.
if [ -L "$folder/arm64/proc" ]; then rm "$folder/arm64/proc"; fi
mkdir -p "$folder/arm64/proc"
