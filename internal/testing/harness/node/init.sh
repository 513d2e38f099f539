# The first process of the node's mount and PID namespaces. It hides the
# machine's own folders and kernel settings behind private ones, and then runs
# containerd and the kubelet. When it is killed, every container goes with it.
set -eu
state=$1 containerd=$2 kubelet=$3 name=$4 ip=$5

mount --make-rprivate /
mount --make-rshared /
mount -t proc proc /proc
mount -t tmpfs tmpfs /run

# Overlays, so that not even a mount point is left on the machine.
for dir in /etc /opt /var/lib /var/log; do
  mkdir -p "/run/overlay$dir/upper" "/run/overlay$dir/work"
  mount -t overlay overlay -o "lowerdir=$dir,upperdir=/run/overlay$dir/upper,workdir=/run/overlay$dir/work" "$dir"
done
# These outlast a reboot.
for dir in /etc/cni/net.d /opt/cni/bin /var/lib/cni /var/lib/containerd /var/lib/kubelet /var/log/pods; do
  mkdir -p "$dir" "$state/disk$dir"
  mount --bind "$state/disk$dir" "$dir"
done

# The kubelet writes these, and they belong to the whole machine.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
  kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
  mkdir -p "/run/sysctl/${setting%/*}"
  cat "/proc/sys/$setting" >"/run/sysctl/$setting"
  mount --bind "/run/sysctl/$setting" "/proc/sys/$setting"
done

"$containerd" --config "$state/containerd.toml" >>"$state/containerd.log" 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do
  kill -0 $!
  sleep 0.05
done
echo "containerd is listening"
"$kubelet" --config "$state/kubelet.yaml" --kubeconfig "$state/kubeconfig" --hostname-override "$name" --node-ip "$ip"
