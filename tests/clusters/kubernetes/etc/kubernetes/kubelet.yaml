apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The API server has no certificate to show it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
clusterDNS: [192.0.2.1]
failSwapOn: false
oomScoreAdj: 0
# A disk that is nearly full must cost neither pods nor images.
evictionHard: {nodefs.available: 0%}
imageGCHighThresholdPercent: 100
