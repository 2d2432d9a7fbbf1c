// Package collect reads one cluster from AWS and Kubernetes into a snapshot: in parallel, paged, each thing once.
// Each reader starts as soon as the parts that it needs are in. Its clients refuse to write.
//
// # Large clusters
//
// Most of a DescribeInstances reply is pod addresses, and a node comes once for each cluster tag that it carries. So
// the reply is cut down to the used elements of unseen instances before the SDK parses it. Without that, the largest
// clusters miss the target for memory.
//
// Only a describe tells an access entry's type, and a cluster may have 3,000 entries. A look describes those of the
// roles in use and of Auto Mode, and 24 others that it has not seen before. In a large cluster, the entries of idle
// roles are therefore remembered, and orphans reported, over several passes.
//
// Calls go at once until AWS throttles an action. Only that action's calls then go in single file, so a cluster of 30
// groups takes some seconds for each kind of read that is made for every group.
//
// # Consoles, logs and updates
//
// An instance is in doubt if it shows no sign of joining two minutes after its launch. These bounds keep a look cheap:
//
//   - Consoles are read for two such instances of a group, and eight in all.
//   - Each log that is on is searched for four of a group, and twelve in all: the last 30 minutes, in at most four
//     pages and 5 s. If that is not enough, the last two minutes are searched too.
//   - If the cluster is not read, every look searches the audit log once for changes of readiness, from where the last
//     search ended. A full diagnosis, or a node that is not Ready, adds 30 minutes.
//   - Updates are read for a managed group that was updating at the last pass, has a symptom or an open error, or is
//     new to nodemedic: ten from each end of the list, and two for a new group.
//
// Of a log, only times, status codes and one masked reason for each instance or role are kept. A log that is off,
// denied, too large, garbled or behind costs only that witness.
//
// # Tests
//
// The tests run each reader alone on every case. They fail if it makes a call that package reads does not declare for
// it, or declares one that no case makes. The tests of infra run the handler under the synthesised role, and fail on
// a denied call or an unused grant.
package collect
