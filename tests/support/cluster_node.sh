#!/bin/sh
# Process 1 of the QEMU guest that cluster.py boots. /mnt holds what that wrote.
set -eu
export PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root
mount -t proc none /proc
mount -t sysfs none /sys
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
mkdir -p /dev/pts /etc/cni/net.d /var/lib/kubelet /run/registries/localhost
mount -t devpts none /dev/pts
mount --make-rshared /
modprobe -a virtio_net overlay veth nf_conntrack
echo 1 >/proc/sys/net/ipv4/ip_forward
echo node >/proc/sys/kernel/hostname
echo 127.0.0.1 localhost node >/etc/hosts
: >/etc/resolv.conf
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2

# A pair of interfaces for each pod and no bridge, so that all traffic between pods passes the forward hook.
cat >/etc/cni/net.d/pods.conflist <<'END'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
nft -f - <<'END'
table ip pods {
    chain out {
        type nat hook postrouting priority srcnat
        ip saddr 10.244.0.0/24 oifname eth0 masquerade
    }
}
END
cat >/run/containerd.toml <<'END'
version = 3
[plugins.'io.containerd.cri.v1.images']
use_local_image_pull = true
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = 'localhost/pause:latest'
[plugins.'io.containerd.cri.v1.images'.registry]
config_path = '/run/registries'
[plugins.'io.containerd.cri.v1.runtime'.cni]
bin_dirs = ['/usr/lib/cni']
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
runtime_type = 'io.containerd.runc.v2'
options = {BinaryName = '/usr/bin/crun'}
END
echo 'server = "http://10.0.2.2:5000"' >/run/registries/localhost/hosts.toml
cat >/run/kubelet.yaml <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /mnt/ca.pem}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: /mnt/host.pem
tlsPrivateKeyFile: /mnt/host.key
runtimeRequestTimeout: 10m
localStorageCapacityIsolation: false
END

# In the top cgroup these programs would starve the pods.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/node
echo 40 >/sys/fs/cgroup/node/cpu.weight
echo $$ >/sys/fs/cgroup/node/cgroup.procs
# Under emulation, most of a Go program's time would go to collecting garbage.
export GOGC=400
# On a busy machine, a program may give up on another that is still starting.
start() {
    until "$@"; do sleep 5; done >"/var/log/$1.log" 2>&1 &
}
start busybox nc -ll -p 7000 -e /bin/sh
start containerd --config /run/containerd.toml
start etcd --data-dir /run/etcd --unsafe-no-fsync --heartbeat-interval 1000 --election-timeout 5000
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --service-cluster-ip-range 10.96.0.0/24 \
    --tls-cert-file /mnt/host.pem --tls-private-key-file /mnt/host.key --token-auth-file /mnt/tokens.csv \
    --service-account-issuer https://issuer.test --service-account-key-file /mnt/host.pem \
    --service-account-signing-key-file /mnt/host.key --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate /mnt/host.pem --kubelet-client-key /mnt/host.key \
    --enable-priority-and-fairness=false --request-timeout 5m --etcd-count-metric-poll-period 0 \
    --feature-gates SizeBasedListCostEstimate=false
until busybox nc 127.0.0.1 6443 </dev/null 2>/dev/null; do sleep 2; done

controllers=deployment,replicaset,job,endpointslice,persistentvolume-binder,pvc-protection,pv-protection
start kube-controller-manager --kubeconfig /mnt/kubeconfig --leader-elect=false --secure-port 0 \
    --controllers "$controllers,garbagecollector,serviceaccount,nodelifecycle" --node-monitor-grace-period 10m
start kube-scheduler --kubeconfig /mnt/kubeconfig --leader-elect=false --secure-port 0
start kubelet --kubeconfig /mnt/kubeconfig --config /run/kubelet.yaml --housekeeping-interval 60s
start kube-proxy --kubeconfig /mnt/kubeconfig --proxy-mode nftables --conntrack-max-per-core 0
wait
