// Package event turns what AWS sends into hints. One table of triggers yields both the decoder and the stack's
// rule patterns.
//
// A call that AWS refused left nothing to describe, so its hint carries the request, which is diagnosed instead.
// A refused change to IAM or the network, a dry run and the function's own calls are dropped.
//
// EC2's records name no cluster, and nest their parameters in several ways. The decoder therefore knows a network
// resource by the form of its ID, and ignores a record that has none.
//
// AWS does not document the detail of EKS's own events. The cluster is taken from detail.clusterName, or else from an
// ARN in any field. An event that names none is dropped with a line in the log, and the sweep covers its cluster.
package event
