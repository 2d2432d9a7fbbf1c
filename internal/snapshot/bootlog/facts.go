package bootlog

// Facts is what a log shows. The zero value is a log that is empty, or in which nothing was recognised.
type Facts struct {
	// Line is the one that best shows a failure, masked, or "".
	Line string
	// Program wrote the line, or is the unit that it names.
	Program string
	Outcome Outcome
	// Unreachable is what the line shows to be out of reach, or "".
	Unreachable Service
	// Reached is the last stage that the log shows. It proves nothing of later ones: few images log them.
	Reached Stage
}

// Outcome is what a line means for the node.
type Outcome string

// The outcomes. A log without a failure has none.
const (
	// Fatal is a program that the node needs giving up.
	Fatal Outcome = "fatal"
	// Retrying is a loop that has gone on for longer than in a healthy boot, and is the log's last word.
	Retrying Outcome = "retrying"
	// Unauthorized is the cluster not knowing who kubelet is.
	Unauthorized Outcome = "unauthorized"
	// Forbidden is the cluster knowing kubelet, and refusing to register its node.
	Forbidden Outcome = "forbidden"
	// Doubtful is a failure that a node may survive, such as that of the user's own script, with no word of what followed.
	Doubtful Outcome = "doubtful"
	// Harmless is a failure after which the boot went on.
	Harmless Outcome = "harmless"
)

// Stage is how far a boot got. Later stages are greater.
type Stage int

// The stages.
const (
	Silent Stage = iota
	// Booted is a system that runs, whatever becomes of its set-up.
	Booted
	// Bootstrapped is a set-up that has finished, and started kubelet.
	Bootstrapped
	// Registered is kubelet saying that its Node exists.
	Registered
)

// Service is something that a booting node must reach. Its text reads well in a sentence.
type Service string

// The services.
const (
	EC2      Service = "EC2's API"
	ECR      Service = "ECR"
	S3       Service = "S3"
	STS      Service = "STS"
	EKS      Service = "EKS's API"
	Endpoint Service = "the cluster's endpoint"
	IMDS     Service = "the instance metadata service"
	DNS      Service = "DNS"
	Proxy    Service = "the proxy"
)

// Failed reports whether the log is hard evidence that the node had not joined when it ended. A sign of joining from
// elsewhere overrules it, since kubelet goes on trying and the console need not show its success.
func (f Facts) Failed() bool { return f.Outcome == Fatal || f.Outcome == Retrying || f.Refused() }

// Refused reports whether kubelet reached the cluster and was turned away.
func (f Facts) Refused() bool { return f.Outcome == Unauthorized || f.Outcome == Forbidden }

// ToCluster reports whether the failure lies between a running node and its cluster, and not in the node's set-up.
func (f Facts) ToCluster() bool {
	return f.Unreachable == Endpoint || f.Program == "kubelet" && f.Outcome != Fatal
}
