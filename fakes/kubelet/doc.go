// Package kubelet is a fake node for an API server that has none: a scheduler,
// a kubelet and a volume provisioner that run nothing, but report on pods as
// the real ones do.
//
// With [Options.Cluster] it has several nodes, and is as strict as a real cluster.
//
// Pods are healthy unless [Options.Faults] says otherwise, and move as fast as
// the API server allows unless [Options.Pace] holds them back.
package kubelet
