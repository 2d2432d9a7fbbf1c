// Package progress works out from a snapshot how far each instance got in joining, and so whether each group's nodes
// join. A sign's presence proves, and its absence proves little. It does no I/O.
//
// # Signs
//
//	asked for      the group's desired size, or a NodeClaim
//	running        EC2 says so
//	booted         the console shows that set-up has finished, or kubelet was refused
//	authenticated  a grant in the authenticator's log, or a request in the audit log
//	registered     the tag aws:eks:cluster-name or karpenter.sh/nodeclaim, the Node, or its create in the audit log
//	Ready          the Node's condition, or a status patch in the audit log
//
// # When an instance is stuck
//
// Hard evidence counts at once: a fatal line or a retry loop on the console, the authenticator's refusal of the role,
// or the API server's refusal of the Node. Any sign that the instance has joined overrules it.
//
// Otherwise an instance is late after joinMinutes, and only if a witness shows that a sign would be there:
//
//   - A tag, if other nodes carry it and no recent node is known to lack it.
//   - A log, if it has a line from before the launch and one from the last minute, and the search reached its end. For
//     an older instance, timing.LogPulse of silence will do.
//   - The cluster, if it has no such Node, or the NodeClaim waits.
//   - EKS, if the group has failed.
//
// These are never stuck: instances that were stopped or lost to Spot, those that a warm pool holds or a group is
// scaling in, and a private image with only the cluster's tag whose role has no node entry, such as a CI runner.
//
// An instance loses aws:eks:cluster-name when its Node is deleted. So one that has ended counts only with hard
// evidence, with a silent log, or if Karpenter or Auto Mode ended it at their limit. It stops counting when a later one
// joins.
//
// Late instances are stragglers, which is a warning, if they are at most a tenth of those launched with them. Hard
// evidence, the instance that the user asked about, and two that were launched after the last one that joined are never
// stragglers.
//
// # What is confirmed
//
// The audit log's form is tested against a real kube-apiserver in e2e/audit_test.go. The authenticator's lines follow
// its source, and CloudWatch's filter patterns are simulated. How soon EKS tags a node is unconfirmed.
package progress
