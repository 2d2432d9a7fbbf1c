// Package handler runs one pass over one cluster, stage after stage. Every event, the sweep and the CLI end here.
// Start at reconcile.go. docs/architecture.md follows one event through the stages.
//
// Each stage takes values and returns values, and the state changes only through its own methods. The CLI's commands,
// in person.go, run the same stages without the schedule.
//
// # Batches
//
// An invocation runs four passes at once. Possible repairs start first, and the sweep's passes wait for those of
// events. A pass goes back to the queue if too little of the invocation is left for it. So does a message that meets a
// held lease, unless it has failed before: SQS delivers that one again, and copies would multiply.
//
// # A repair is quick, and rests on fresh reads
//
//   - It does not wait for other checks. The first look reads only what a repair needs, and a full diagnosis that is
//     still reading when a repair falls due is dropped and made afterwards.
//   - It does not wait for a read that hangs. That call runs out and leaves the look partial. The guards decide on what
//     was read, and a full diagnosis follows.
//   - It does not wait for a large cluster. The look that plans a repair reads every node and keeps a sample: the
//     newest instances of each group that uses the role. The look before the write reads that sample and the first 100
//     instances and, where there are more than eight node groups, only the role's. A partial look never overrules a
//     guard that stopped the repair in a whole one.
//   - No write rests on reads older than timing.MaxReadAge. Older ones are made again, and both looks must call for it.
//
// One case does wait: a delete that arrives while a full diagnosis of the same cluster is reading. That ends within
// timing.PassTimeout, and takes about a minute if a read hangs.
//
// # Crashes
//
// One conditional write takes the cluster's lease and returns its state. The lease outlasts the function, so a crash
// only delays the next pass. A write's intent is journalled in the transaction that checks the lease and the pauses;
// if that fails, nothing is written. After a crash the next pass journals what it finds, and what is left of the
// repair goes through every guard again.
//
// # Changes to the network
//
// Each full diagnosis stores the network resources that the nodes depend on, each with a digest of what matters in it
// (snapshot/dependencies.go). A call that changes none of them costs one read of the table for the whole batch. A call
// that attaches something new names the subnet, association, table or VPC, which is a dependency already.
//
// An event can be lost, and another account's VPC sends none. So the sweep reads each VPC once, compares the digests,
// and wakes the clusters for which one differs. It does not read the entries of the account's own prefix lists: the
// daily diagnosis finds a change to those.
//
// The state keeps the time of the last change to each dependency and role, since a node that joined earlier says
// nothing of it. A change that no event told of is dated by the first read that showed it.
package handler
