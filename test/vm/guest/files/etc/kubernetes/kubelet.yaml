apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Each story puts its shutdown periods in kubelet.d.
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
clusterDNS: [10.96.0.10] # nothing answers, and nothing asks
tlsCertFile: /etc/kubernetes/kubelet.crt
tlsPrivateKeyFile: /etc/kubernetes/kubelet.key
# The lab's API server has no client certificate, and the port is forwarded only from loopback.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
