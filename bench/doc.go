// Command bench measures the built function and CLI against the simulated account, and prints each figure beside its
// baseline and its target. With no arguments it measures all; otherwise those that are named. It exits with 1 if a
// target is missed, and with 2 if a figure could not be measured.
//
// Nothing runs on AWS. The programs call the simulated account over TLS on loopback, and the account shares the cores
// with them, so use an idle machine. It needs Linux, which gives it a process's memory and processor time. The results
// are in docs/performance.md, where a MB is a million bytes.
//
//	make bench FIGURES='-v repair'              # one figure, with the calls behind it
//	make bench FIGURES='-memory 1024 repair'    # with another memoryMB
//
// # What stands in for AWS
//
//   - Processor: the function is stopped and continued so that it stays within the share of a core that its memory buys
//     (share.go). The CLI is not held back. The cores are this machine's, not Graviton's.
//   - Latency: each call takes 50 ms longer. A TLS handshake costs its processor time, but no round trips. Round trips
//     are counted in a run of their own.
//   - Rates: EC2's documented buckets, 2 calls a second for LookupEvents, and 10 for every other action, in each region
//     except for IAM. That 10 is an assumption, since AWS publishes no rate for EKS or IAM.
//   - Lambda's event source: batches of up to ten go to at most five sandboxes. A message that the function gives back
//     is counted, and not delivered again. The start of Lambda's own sandbox is in no figure.
//
// # The figures
//
//   - repair: the slowest of Auto Mode, a managed group and Karpenter, each in a deployment that has swept the cluster
//     before. The event starts a new sandbox. The time runs from its arrival in the queue to the answer to the last
//     write. The clusters have 20 access entries and up to 3 groups, or 3,000 and up to 30.
//   - hang: the same, once for each kind of read that the repair does not need, with no call of that kind answered.
//     Every repair needs the cluster's status and tags, the entry's absence, and the role with its tags.
//   - memory: the process's high-water mark in a full diagnosis. Of a batch of ten of the largest clusters, the function
//     gives back those that it has no time for.
//   - sweep: the first sweep that makes no full diagnosis, with 100 clusters of four kinds to a region. The clock skips
//     to each message, which bunches the passes and overstates the busiest minute. A call that was tried again counts once.
//   - calls: a second sweep of one cluster, with the read of its VPC, and without the calls that an empty account makes.
//     Each further managed group with a role of its own adds four.
//   - wake: the slowest of fifty Karpenter clusters that break between two sweeps, to the first error on the bus. It runs
//     on the virtual clock, so reads take no time.
//   - storm: add-on events and changes to people's entries, counted until the queue is empty.
//   - diagnose: ten groups of every kind on four roles. The baseline makes the same reads one after another, each with
//     an aws process, and the two call logs are compared.
//   - status: the CLI from exec to exit, against a table of 100 clusters; the median of nine.
//   - check: synthetic plans of followed resources with one fault, against an account file; the median of three. The cost
//     of a plan that holds only the fault is taken off. At most 190 new subnets lie in the cluster's VPC, as AWS's quota is 200.
//   - replay: a synthetic log of one day, as one JSON object.
//   - coldstart: from exec to the first poll of the Runtime API, by turns with a hello-world function; the median of 50.
//   - size: the arm64 executable, zipped as make dist does.
//   - bill: each kind of work is done once, in a new sandbox, and its invocations, requests, table units, events and log
//     bytes are priced. bill.go has the prices, which are second hand, and the month's assumed events.
//   - busy: the same with a look for every launch, which is the dearest case, in a sandbox that is already running.
package main
