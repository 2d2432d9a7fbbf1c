// Package netpath traces TCP connections from a node's subnet through a VPC's routes, gateways, ACLs, security
// groups and endpoints, and on through a transit gateway or a peering. It does no I/O.
//
// Neither a node's address nor its port is known ahead, so a trace follows every possible connection at once, and each
// route or rule splits the set. A path is blocked only if none gets through. Losing more than a tenth of the node's
// ports or addresses is a warning. Reaching fewer than half of the public addresses may be an allow-list, and is unknown.
//
// Beyond the cluster's VPC it checks the attachment with its subnet in the node's zone, the egress VPC as it does the
// cluster's own, and the routes back. Where there is no egress VPC it looks for central endpoints, which have private
// DNS off. So beside a transit gateway, a table with no default route is an error only if nodes fail or the route is
// known to have been deleted.
//
// The cluster's subnets stand in for the control plane's interfaces. docs/diagnosis.md lists what is not traced.
package netpath
