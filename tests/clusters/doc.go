// Package clusters follows docs/fleet.md on a real Kubernetes and a real Slurm, with the files under deploy, and
// runs gangs there and on plain hosts.
//
// The script install downloads their programs. A test has the script isolate start the cluster of the folder
// kubernetes, slurm or hosts in namespaces of its own, and runs itself again in there. It never uses a cluster that the
// user has.
package clusters
