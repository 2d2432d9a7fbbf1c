// Package schedule decides how much of a cluster a pass reads, and when the next pass comes. It does no I/O: Begin,
// Deepen and End each take the stored Schedule and return the next one. Package timing has the durations.
//
// # Full diagnoses
//
// A full diagnosis follows any event but a launch, a change in a node group's status, and a change in the network or
// in a group's progress. It also runs at each sweep while an error is open, and daily. Two are timing.FullInterval
// apart, unless a look was partial.
//
// Changes to IAM and the network gather first, so that one apply is one pass and a route that is being replaced is no
// fault. A gateway, an attachment or an endpoint takes minutes to come or go, and gets a second diagnosis.
//
// # Launches
//
// A launch waits in the queue for three minutes, and takes no lease meanwhile. It then gets a look only if none has
// seen its instances, so the launches of one scale-out share a look. That look reads access and progress, as each
// sweep's does, and asks for a full diagnosis when a group begins or ceases to fail.
//
// # Follow-ups
//
// AWS sends no event when a node group fails. So a pass asks for a follow-up while something is being created or
// updated, a wait is running, or a read, write or notice has failed and may succeed. The delays follow timing.Backoff.
// Only an event or a change of status starts them again, so a refusal that stands is tried once at each sweep.
//
// A chain of messages ends after MaxHops, so that a fault in nodemedic cannot loop for ever. That count replaces
// Lambda's own loop detection, which the stack turns off: it may count a whole batch as deep in a chain as its deepest
// message, and would then drop the follow-up of a fresh delete.
//
// # Storms
//
// One apply sends many events, so after three looks in a minute they gather for one look. A storm holds back neither
// a repair that is due, nor the first event that says that a role with a known entry has lost it. The loss of an entry
// that nodemedic has never seen waits with the rest.
package schedule
