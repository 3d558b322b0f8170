apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/kubeconfig}
# An answer from one pod to another then passes the node, whether or not the bridge is filtered.
iptables: {masqueradeAll: true}
# The table's size is not the namespace's to set.
conntrack: {maxPerCore: 0}
oomScoreAdj: 0
